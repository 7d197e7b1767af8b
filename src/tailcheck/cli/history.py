"""`tailcheck history`."""

from pathlib import Path

from tailcheck.cli.app import Options
from tailcheck.reports.history import show_history
from tailcheck.reports.terminal import make_console
from tailcheck.schemas.config_file import parse_settings, read_config
from tailcheck.store.folder import write_whole
from tailcheck.store.history import read_history
from tailcheck.store.store import Store


def command(options: Options) -> int:
    store = Store(read_config(options.file or options.config, parse_settings(options.set)))
    history = read_history(store, None if options.all else options.last, options.label)
    if options.json == "-":
        print(history.model_dump_json(ensure_ascii=True))
    else:
        if options.json:
            write_whole(Path(options.json), history.model_dump_json().encode())
        show_history(make_console(), history, everything=options.all)
    return 2 if history.damaged else 0
