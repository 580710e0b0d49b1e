name: pi5
matches: [Raspberry Pi 5, Raspberry Pi Compute Module 5]
origin: >-
  Estimate: fitted to published PMIC readings (sbc-bench, Arm's learning paths), none of them of a
  classifier. PMIC: jfikar/RPi5-power's fit to a USB-C meter on one board; its error is the gap to
  sbc-bench's two mains readings.
estimate:
  idle_w: 2.8
  load_w: 4.832
  exponent: 0.5
  volts_by_mhz: [[1500, 0.75], [2400, 0.88]]
  camera_w: 1.0
  error: 0.3
pmic: {slope: 1.1451, offset_w: 0.5879, error: 0.06}
peak_gflops: 153.6  # 4 cores × 2.4 GHz × 16 FP32 operations a cycle
possible_w: [0.5, 30]
throttle_c: 80
