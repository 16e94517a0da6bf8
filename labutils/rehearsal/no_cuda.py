from labutils.rehearsal import machine  # TRANSITION: this whole module

install = machine.hide_cuda
