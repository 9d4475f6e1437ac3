"""Invoices from mail."""
