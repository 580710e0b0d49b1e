# The starter on every installed runtime, in each precision and arithmetic, at equal threads.
# For one thread as well as all: edge run runtimes --threads 1,4
targets: [starter]
runtime: all
fp16: true
