name: zero2w
matches: [Raspberry Pi Zero 2]
origin: A line from CNX Software's idle reading to top500-benchmark's Linpack reading. Its error is assumed.
estimate: {idle_w: 0.6, load_w: 1.5, error: 0.3}
possible_w: [0.2, 13]
throttle_c: 80
