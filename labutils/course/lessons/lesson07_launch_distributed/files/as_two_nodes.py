"""Start a script as the only rank of its node: as_two_nodes.py VARIABLE SCRIPT [ARGUMENT]...

torchrun starts this file twice. Each copy leaves its rank one card, through the variable that
limits the visible cards, and the variables that torchrun would set on a node with one rank.
"""

import os
import sys

variable, *command = sys.argv[1:]
node = os.environ["LOCAL_RANK"]
cards = os.environ.get(variable, "0,1").replace(",", " ").split()
if len(cards) > 1:  # or else the ranks run on the CPU
    os.environ[variable] = cards[int(node)]
os.environ.update(LOCAL_RANK="0", LOCAL_WORLD_SIZE="1", GROUP_RANK=node, GROUP_WORLD_SIZE="2")
os.execv(sys.executable, [sys.executable, *command])
