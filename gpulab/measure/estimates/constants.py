"""What the model knows of a GPU. `gpulab calibrate` measures it, into data/calibrations/."""

from __future__ import annotations

import dataclasses
import json
import math
from dataclasses import dataclass
from pathlib import Path

from gpulab.folders import DATA, own_course
from gpulab.measure import recordings

FORMAT = 1
FOLDER = DATA / "calibrations"

# Those on which estimates have been held against measured times.
VALIDATED_GPUS = ("NVIDIA H100 80GB HBM3", "NVIDIA H200")


@dataclass(frozen=True)
class Constants:
    """One GPU's sizes, rates and latencies. Cycles are an SM's, and a sector is 32 bytes."""

    gpu: str  # As cudaDeviceProp gives it.
    origin: str  # Where the figures come from.

    architecture: int  # 90 stands for sm_90.
    multiprocessors: int
    clock_mhz: float  # Under load.
    l2_bytes: int
    l1_bytes: int  # An SM's L1 and shared memory together.

    # What limits occupancy.
    threads_per_sm: int
    blocks_per_sm: int
    registers_per_sm: int
    shared_bytes_per_sm: int
    reserved_shared_bytes: int  # What each block takes beside its own.

    # DRAM, for the whole GPU. A copy counts the bytes read and the bytes written.
    dram_read_bytes_per_second: float
    dram_write_bytes_per_second: float
    dram_copy_bytes_per_second: float
    # The time for each sector, when only one in every 64, 128 or 512 bytes is touched.
    dram_read_ns_every_64: float
    dram_read_ns_every_128: float
    dram_read_ns_every_512: float
    dram_write_ns_every_64: float
    dram_write_ns_every_128: float
    dram_write_ns_every_512: float
    # The same when 4 bytes of the sector are written, so that the rest must be read.
    dram_partial_write_ns_every_32: float
    dram_partial_write_ns_every_128: float

    # Hits in L2, for the whole GPU. A scattered request holds one sector.
    l2_read_bytes_per_second: float
    l2_write_bytes_per_second: float
    l2_scattered_reads_per_second: float
    l2_scattered_writes_per_second: float
    l2_partial_writes_per_second: float  # Scattered, with 4 bytes in each.
    # The most that one SM moves to or from L2.
    sm_load_bytes_per_cycle: float
    sm_store_bytes_per_cycle: float

    # The cycles that a warp's load takes from its SM's L1 when it hits, by the 128-byte lines that
    # its 4-byte lanes touch. The lanes' words lie in different banks, except in the one so named.
    l1_cycles_1_line: float
    l1_cycles_4_lines: float
    l1_cycles_32_lines: float
    l1_cycles_32_lines_one_bank: float
    l1_cycles_16_bytes: float  # Neighbouring lanes load 16 bytes each.
    shared_cycles_per_wavefront: float

    # Cycles until a dependent instruction can start, on an idle GPU.
    shared_latency: float
    l1_latency: float
    l2_latency: float
    dram_latency: float
    fma_latency: float
    shuffle_latency: float
    barrier_latency: float  # With 256 threads.
    mma_latency: float  # Of m16n8k16, or before sm_80 of m16n8k8.

    # Warp instructions that an SM completes in a cycle.
    fp32_per_cycle: float
    int_per_cycle: float
    fp64_per_cycle: float
    half2_per_cycle: float
    special_per_cycle: float
    conversions_per_cycle: float
    shuffles_per_cycle: float
    # Of mma.sync with float sums, for an SM. TF32's is 0 before sm_80.
    half_mma_flops_per_cycle: float
    tf32_mma_flops_per_cycle: float

    # Global atomic additions, for the whole GPU, when all go to one address.
    atomic_ns_int: float  # For each request, in which one lane is active.
    atomic_ns_float: float  # For each lane, with all 32 active.
    # Lanes a second, when they add integers.
    atomics_per_second_256_in_order: float  # Neighbouring lanes, on 256 neighbouring counters.
    atomics_per_second_256: float  # The same counters, at random.
    atomics_per_second_many_in_order: float  # Neighbouring lanes, on a million counters.
    atomics_per_second_many: float  # The same counters, at random.
    # The cycles that a warp's atomic addition in shared memory takes from its SM.
    shared_atomic_cycles_int: float
    shared_atomic_cycles_int_one_address: float
    shared_atomic_cycles_increment_one_address: float  # Adding the constant 1.
    shared_atomic_cycles_float: float
    shared_atomic_cycles_float_one_address: float

    # As `bench` sees them, one call behind another.
    empty_launch_us: float
    tiny_launch_us: float  # One warp loads from DRAM, and stores.
    memset_us: float  # What a cudaMemset of 1 KB adds to the launch after it.
    # For the whole GPU, in a huge grid of blocks that do nothing, by their threads.
    block_ns_32: float
    block_ns_256: float
    block_ns_1024: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, str):
                continue
            may_be_zero = name in ("reserved_shared_bytes", "tf32_mma_flops_per_cycle")
            if not (0 < value < math.inf or (may_be_zero and value == 0)):
                raise ValueError(f"{name} must be a positive number, not {value}")

    @property
    def validated(self) -> bool:
        """Whether estimates for this GPU have been held against its measured times."""
        return self.gpu in VALIDATED_GPUS


def constants_for(gpu: str | None = None) -> Constants:
    """Those of a GPU such as "H100". By default, of the GPU whose recordings are shown."""
    paths = {path.stem: path for root in reversed(roots()) for path in root.glob("[!.]*.json")}
    if gpu is None:
        usual = [folder.name for folder in recordings.folders_of()]
        return load(paths[next(name for name in (*usual, recordings.LESSONS_GPU) if name in paths)])
    matching = recordings.names_matching(gpu, paths)
    if len(matching) != 1:
        amount = "several GPUs" if matching else "no GPU"
        raise ValueError(
            f"gpu={gpu!r} names {amount} that the model knows. There are: "
            f"{', '.join(matching or sorted(paths))}. `gpulab calibrate` adds the GPU it runs on"
        )
    return load(paths[matching[0]])


def roots() -> list[Path]:
    """A course folder's own come first."""
    course = own_course()
    return [course / "data" / "calibrations", FOLDER] if course else [FOLDER]


def load(path: Path) -> Constants:
    saved = recordings.read_versioned(
        path,
        lambda fields: recordings.flat_record(Constants, fields.get("constants")),
        FORMAT,
        kind="calibration",
        command="gpulab calibrate",
    )
    if saved is None:
        raise FileNotFoundError(f"there is no calibration {path}")
    return saved


def save(constants: Constants, root: Path) -> Path:
    """Writes the GPU's file whole or not at all, and returns its path."""
    path = recordings.folder_for(constants.gpu, root).with_suffix(".json")
    content = {"format": FORMAT, "constants": dataclasses.asdict(constants)}
    recordings.write_whole(path, json.dumps(content, indent=1) + "\n")
    return path
