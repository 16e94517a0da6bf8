"""The one way to run a reader's program. Data goes one way through this package.

`process.run` takes a `spec.RunSpec`, and starts the program. In each of its Python processes, the
hook in `boot/` installs the rehearsal, the `protection/` of files, and the `probes/` that were
asked for. The run leaves a `record.RunRecord`. The `verdict` and the `comparison` with an original
are pure functions of that record and of the `code` that ran. `wording` and `report` come last.
"""
