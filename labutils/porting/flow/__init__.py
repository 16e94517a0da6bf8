"""Follow a string such as "cuda" forward to its uses, across the files of a project.

`steps` and `calls` say where a value goes next. `Flow` takes those steps from each literal, so it
parses only the files that a value reaches. `Decisions` then says for each group of literals that
must agree whether it is rewritten, listed, or no device at all.

Only ordinary ways to pass a value are followed. Any other is an unknown use, and a literal that
nothing shows to be a device, or to be harmless, is a manual finding.
"""
