"""`python -m dbt_bcp`."""

import sys

from dbt_bcp.cli import main

sys.exit(main())
