# Settings of the edge service, and of every edge command on this board.
# After an edit: sudo systemctl reload edge
#
# `install.sh --ina219 OHMS` and `install.sh --every INTERVAL` write these for you:
#   sensor: {source: ina219, bus: 1, address: 0x40, shunt_ohms: 0.01}
#   daemon: {suite: quick, every: 1h}
daemon:
  suite: quick
