"""The lessons from 12 on. Each has a file here, with its workloads, sweeps and rungs."""

from gpulab.course.topic import Topic
from gpulab.course.topics import attention, hopper, occupancy, products, reductions, shipping

TOPICS: tuple[Topic, ...] = (
    reductions.TOPIC,
    occupancy.TOPIC,
    products.TOPIC,
    attention.TOPIC,
    shipping.TOPIC,
    hopper.TOPIC,
)
