from labutils.rehearsal import machine  # TRANSITION: this whole module

install = machine.add_cards_on_spawn
