# What each image costs when frames come live from the camera, capture included.
# Every model also runs at peak pace, on frames from the same camera.
targets: [starter, models]
source: camera
fps: [5, 30]
