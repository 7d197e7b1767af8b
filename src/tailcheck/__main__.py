from tailcheck.cli.main import run

run()
