name: pi4
matches: [Raspberry Pi 4, Raspberry Pi Compute Module 4]
origin: >-
  A line between the idle and stressed currents in the Raspberry Pi documentation. Its error is
  assumed.
estimate: {idle_w: 3.0, load_w: 3.0, error: 0.3}
possible_w: [0.5, 20]
throttle_c: 80
