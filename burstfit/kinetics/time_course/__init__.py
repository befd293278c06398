"""Time courses of any promoter, whose rates a stimulus may change for a while.

`solver` answers a grid. It takes the distribution over `bins` through time by `stepping`, which rests on `resolvent`
and `by_state`, and then to each cell size by `thinning`. `promoter` has the same course at one set of rates, for
moments and simulation.
"""
