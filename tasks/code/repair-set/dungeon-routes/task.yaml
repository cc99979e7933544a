instruction: Monsters in the dungeon levels cannot find their way to the exit, and the level checker crashes
  on most maps. `route_cost` should give the cost of the cheapest route as documented. Please make it
  reliable.
kind: multi_step
