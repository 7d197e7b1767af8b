"""Saves one real run under many nights' ids: `fill_store.py CONFIG RUNS`."""

import datetime
import sys

import tailcheck
from tailcheck.schemas.config_file import read_config
from tailcheck.store.store import Store

result, store = tailcheck.check(sys.argv[1], save=False), Store(read_config(sys.argv[1]))
for night in range(1, int(sys.argv[2]) + 1):
    created = result.created - datetime.timedelta(days=night)
    past = result.model_copy(
        update={"run_id": f"{created:%Y%m%d-%H%M%S-%f}0000", "created": created, "date": created.date()}
    )
    store.save(past, past.model_dump_json().encode(), page="")
