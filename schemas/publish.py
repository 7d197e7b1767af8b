"""Write the JSON Schemas: `python -m tailcheck.schemas.publish FOLDER`."""

import json
import sys
from pathlib import Path

from tailcheck.schemas.config import Config
from tailcheck.schemas.records import History
from tailcheck.schemas.result import Result


def json_schemas() -> dict[str, str]:
    schemas = {
        "config": Config.model_json_schema(),
        "result": Result.model_json_schema(mode="serialization"),
        "history": History.model_json_schema(mode="serialization"),
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | schema, indent=1) + "\n" for name, schema in schemas.items()
    }


if __name__ == "__main__":
    for name, text in json_schemas().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
