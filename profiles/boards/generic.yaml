name: generic
origin: A curve like a Pi 5's on an unknown machine. With no error given, its estimates only rank variants.
estimate: {idle_w: 2.8, load_w: 4.832, exponent: 0.5}
# Only the Pi 5 family has this PMIC, so its fit holds wherever one answers.
pmic: {slope: 1.1451, offset_w: 0.5879, error: 0.06}
