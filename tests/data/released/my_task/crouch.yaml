defaults: [velocity]

name: crouch
observations:
  policy:
    clock: {func: crouch_terms.clock, hertz: 2.0}
rewards:
  height_error: null
  crouch: {func: crouch_terms.height, weight: -5, target: 0.25}
  hold: {func: crouch_terms.time_low, weight: 0.5}
