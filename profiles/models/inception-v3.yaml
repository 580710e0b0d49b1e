timm: inception_v3.tv_in1k
size: 299
licence: Apache-2.0
studies: [D]
