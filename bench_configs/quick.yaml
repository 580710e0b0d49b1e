# What a bare `edge run` does. Every flag of `edge run` is a key here too.
targets: [starter]
