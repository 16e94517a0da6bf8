from labutils.rehearsal import operator_table  # TRANSITION: this whole module

STATUSES: dict = operator_table.STATUS_MEANINGS
Support = operator_table.Support
of = operator_table.load
look_up = operator_table.look_up
