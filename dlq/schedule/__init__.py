"""From calls to a plan: row streaming, the arena, two cores, and modelled time."""
