name: pi5
matches: [Raspberry Pi 5, Raspberry Pi Compute Module 5]
origin: >-
  Estimate: fitted to macclab-stevens/power-measurement-pi's meter readings of CNNs; its error is
  that on a transformer, the worst row left out of the fit. PMIC: jfikar/RPi5-power's fit to a USB-C
  meter on one board; its error is the gap to sbc-bench's two mains readings.
estimate:
  idle_w: 3.08
  load_w: 5.08
  exponent: 0.35
  volts_by_mhz: [[1500, 0.723], [2000, 0.875], [2400, 0.929]]
  camera_w: 1.0
  error: 0.25
top_clock_idle_w: 0.76
pmic: {slope: 1.1451, offset_w: 0.5879, error: 0.06}
peak_gflops: 153.6  # 4 cores × 2.4 GHz × 16 FP32 operations a cycle
possible_w: [0.5, 30]
throttle_c: 80
