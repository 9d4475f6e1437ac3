"""Accounts payable: a sheet of invoices is matched, approved, posted once and paid.

Try `odf -u accounts_payable demo`.
"""

import click

from odf.core import OdfModule, Process, hookimpl

from .demo import demo
from .erp import ErpModule
from .process import invoices


@hookimpl
def odf_processes() -> list[Process]:
    return [invoices]


@hookimpl
def odf_modules() -> list[OdfModule]:
    return [ErpModule()]


@hookimpl
def odf_cli(cli: click.Group) -> None:
    cli.add_command(demo)
