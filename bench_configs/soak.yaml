# Flat out for ten minutes a variant: cold against sustained throughput, and when throttling starts.
# For your own model: edge run MODEL --soak
targets: [starter]
soak: true
seconds: 600
