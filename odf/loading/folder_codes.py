"""A code that comes from a folder's name may be cut short or lose letters, so that two folders get the same one."""

import re

from odf.core import UsageError
from odf.store import Database, marks

_FOLDER = "folder"
"""A cell: the whole `name` of the folder that first used this code, if the code is less than that."""


def refuse_other_folder(database: Database, folder: str) -> None:
    name = re.sub(r"[\W_]+", "_", folder.lower()).strip("_")
    with database.read() as link:
        first = marks.read(link, _FOLDER).get("name")
    if first is None and name != database.code:
        with database.write() as link:
            marks.write(link, _FOLDER, {"name": name})
    elif first not in (None, name):
        raise UsageError(
            f"the folders '{first}' and '{name}' both give the code '{database.code}', and the first has data in"
            f" {database}; set code={database.code} to go on with that data, or another code to start anew"
        )
