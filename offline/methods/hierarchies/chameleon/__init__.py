"""CHAMELEON, and the graph bisection that it rests on."""
