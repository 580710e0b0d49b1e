"""COCO's classes, which most published detectors have and few of their files name."""

GAP = "???"

# In the order of their ids, from 1. Ten ids were never used.
_BY_ID = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,"
    "backpack,umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,"
    "baseball glove,skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,knife,spoon,"
    "bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,,dining table,,,toilet,,tv,laptop,mouse,remote,keyboard,cell phone,microwave,"
    "oven,toaster,sink,refrigerator,,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)


def coco_labels(class_count: int) -> list[str] | None:
    """As a model with that many classes orders them: 80 without the gaps, 90 or 91 with them."""
    with_gaps = [name or GAP for name in _BY_ID.split(",")]
    dense = [name for name in with_gaps if name != GAP]
    orders = (dense, [GAP, *dense], with_gaps, [GAP, *with_gaps])
    return next((order for order in orders if len(order) == class_count), None)
