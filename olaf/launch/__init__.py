"""Starts the roles of a plan, and watches over them.

any launcher:      launcher, choice, role, restarts, obituary, environment, ports
this machine:      processes, forking/, room
a Ray cluster:     ray/
other schedulers:  by_hand, addresses, staying, kubernetes
within a role:     tether, embedded, bmv2
"""
