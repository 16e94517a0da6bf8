"""Follow a value such as "cuda" to its uses, across the files of a project.

Each file gives a `Graph`. For Python it is built by `expressions`, `statements` and `calls`, each
on top of the one before. `ProjectGraph` joins the graphs, and `Decisions` says for each group of
literals that must agree whether it is rewritten, listed, or no device at all.
"""
