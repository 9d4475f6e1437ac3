"""Entities: a use case's own tables, written in the same commit as the step.

SQLAlchemy describes the tables and compiles queries. No `Session` is used: a step's `Unit` tracks what changed and
hands plain rows to the commit. Only `model`, `shape`, `columns`, `dialects`, `schema` and `store` import SQLAlchemy,
and they load when a use case first asks for a repository.
"""
