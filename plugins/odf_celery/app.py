"""For `celery -A odf_celery.app worker`: the use case that `ODF_USECASE` names, or that of the current folder."""

import os
import sys

from odf.core import UsageError
from odf_celery import create_app

try:
    app = create_app(os.environ.get("ODF_USECASE") or ".")
except UsageError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)
