"""Each exercise is given its solution, another right answer, and plausible wrong ones.

An answer is written as edits of the lesson's solution: an old text, its replacement, and so on.
"""

import pytest

from gpulab.notebook.exercises.verdicts import EXERCISES

LOOP = "for (int i = first; i < count; i += gridDim.x * blockDim.x) y[i] = 1.0f - x[i];"
PADDING = "dilation * (window - 1) // 2"
LIMITS = "max(traffic / machine.bytes_per_second, flops / machine.float32_flops)"
SECTORS = "len({(first + lane * step) // 8 for lane in range(32)})"
WINDOW_2 = "if (window == 2) return kernel<2><<<grid, block>>>(x, y, height, width);"
ODD_ONE = "if (2 * pair + 1 == count) y[count - 1] = half(1.0f) - x[count - 1];"
NEXT_ROW = "__syncthreads();  // Or the next row"
OFFSET = "((n * height + h) * width + w) * channels + c"
LEFT_OVER = "for (int i = 4 * pack; i < count; ++i) y[i] = 1 - x[i];"
TAP = "row // window**2, row // window % window, row % window"
SKIP = "if (row < 0 || row >= height || column < 0 || column >= width) continue;"
SHARE = "maps / (-(-maps // M) * M) * window / 8 * channels / (-(-channels // 2) * 2)"
RELU = "for (int i = 0; i < sum.num_elements; ++i) sum.x[i] = sum.x[i] < 0 ? 0.0f : sum.x[i];"
STORE = "wmma::store_matrix_sync(y, sum, 16, wmma::mem_row_major);"
BIASES = "{bias[group], bias[group], bias[group + 8], bias[group + 8]}"
SHIFTED = "a[row, row % 8 : row % 8 + 7] = filters[row // 8]"
STAGE = "relu(F.max_pool2d(x, 2))"
BRING = 'F.interpolate(copy(pixels) / 255, size=86, mode="bilinear")'
TREE = "if (thread < gap && thread + gap < kBlockSize) sums[thread] += sums[thread + gap];"
SHARES = "y[index] = value / total;"
STRIDES = "row * row_stride + column * column_stride"
RECIPROCALS = "(1 / rows + 1 / columns) * cell_bytes / 2"
SWAPPED_BLOCKS = "[lane / 16 * 8 + lane % 8][lane % 16 / 8 * 8]);"

OTHER_SOLUTIONS = {
    "00.1": ["(count + 255) / 256, 256", "count / 64 + 1, 64"],
    "00.2": [
        "y[index] = x[row * width + width - 1 - column];",
        "y[(row + 1) * width - 1 - column] = x[index];",
    ],
    "01.1": ["-INFINITY", "x[(plane * height + 2 * row) * width + 2 * column]"],
    "01.2": [PADDING, "torch.tensor(window // 2) * dilation"],
    "02.1": ["/ (gigabytes_per_second * 1000)", "/ torch.tensor(gigabytes_per_second * 1e9) * 1e6"],
    "02.2": [LIMITS, f"0.95 * {LIMITS}"],
    "03.1": [
        LOOP,
        """const int share = (count + 3) / 4, end = min(count, int(blockIdx.x + 1) * share);
        for (int i = blockIdx.x * share + threadIdx.x; i < end; i += 64) y[i] = 1.0f - x[i];""",
    ],
    "03.2": [SECTORS, "min(32, (first + 31 * step) // 8 - first // 8 + 1)"],
    "04.1": [
        WINDOW_2,
        f"{WINDOW_2} if (window == 4) return kernel<4><<<grid, block>>>(x, y, height, width);",
    ],
    "04.2": ["const T value", "const auto value"],
    "05.1": ["row[threadIdx.x] =", "row[127 - threadIdx.x] =", "= row[127 - ", "= row["],
    "05.2": [
        ODD_ONE,
        "if (pair == 0 && count % 2) y[count - 1] = __float2half(1 - __half2float(x[count - 1]));",
    ],
    "06.1": ["z * kSide * kSide * kCells", "z * kCells", "x) * kCells", "x) * kCells * kPlanes"],
    "06.2": ["if (!has_output) return;", "if (has_output)"],
    "06.3": [
        *("tile[64]", "tile[2][64]", "tile[column]", "tile[row % 2][column]"),
        *("tile[63", "tile[row % 2][63", NEXT_ROW, "//"),
    ],
    "07.1": [OFFSET, "c + channels * (w + width * h) + n * height * width * channels"],
    "07.2": [
        LEFT_OVER,
        "",
        "  if (4 * pack + 4",
        """
        if (pack < count % 4) y[count - 1 - pack] = 1 - x[count - 1 - pack];
        if (4 * pack + 4""",
    ],
    "08.1": [TAP, "[*divmod(row // window, window), row % window]"],
    "08.2": [SKIP, "if (unsigned(row) < height && unsigned(column) < width)"],
    "09.1": [
        SHARE,
        "maps * window * channels / ((maps + -maps % M) * 8 * (channels + channels % 2))",
    ],
    "09.2": [
        *("(left, a,", "(left, b,", "(right, b,", "(right, a,", "mem_row_major", "mem_col_major"),
        *(RELU, "for (float& value : sum.x) if (value < 0) value = 0;"),
    ],
    "10.1": [f" = {BIASES};", "; for (int i = 0; i < 4; ++i) sum[i] = bias[group + i / 2 * 8];"],
    "10.2": ["kPitch = 40", "kPitch = 56"],
    "10.3": [SHIFTED, "a[row] = F.pad(filters[row // 8], (0, 9)).roll(row % 8)"],
    "11.1": [STAGE, "torch.stack([relu(F.max_pool2d(image, 2)) for image in x])"],
    "11.2": ["best = 0.0f", "best = -INFINITY", "x] = best;", "x] = best < 0 ? 0.0f : best;"],
    "11.3": [BRING, 'F.interpolate(copy(pixels).float(), size=86, mode="bilinear") / 255'],
    "12.1": [
        *("gap = 128; gap > 0", "gap = 96; gap >= 3"),
        *("atomicAdd(y, sums[0])", "atomicAdd(y, sums[0] + sums[1] + sums[2])"),
        *("  if (thread == 0)", "__syncthreads(); if (thread == 0)"),
    ],
    "12.2": ["xor_sync", "down_sync", "/ total", "/ __shfl_sync(0xffffffff, total, 0)"],
    "13.1": ["math.ceil(gigabytes", "-(-gigabytes", "/ (threads", "// (threads"],
    "13.2": ["8 * math.ceil(registers / 8)", "(registers + -registers % 8)"],
    "13.3": ["index < count ? a[index] : 0.0f", "a[min(index, count - 1)]"],
    "14.1": ["(rows + columns) * cell_bytes / (2 * rows * columns)", RECIPROCALS],
    "14.2": ["piece ^ (row // 2 % 4)", "(piece + row // 2) % 4"],
    "14.3": [
        SWAPPED_BLOCKS,
        "[lane % 16][lane / 16 * 8]);",
        "right, from_a, from_b)",
        "right, from_a, Fragment{from_b.x, from_b.z, from_b.y, from_b.w})",
    ],
    "17.1": [
        "tiles / (rounds * multiprocessors)",
        "1 - -tiles % multiprocessors / multiprocessors / rounds",
    ],
    "17.2": ["shared.full.wait(step);", "shared.full.wait(step % 2);"],
    "17.3": ["row * stride - padding", "-padding + stride * row"],
    "15.1": ["seen.most - logf(seen.total)", "(seen.most + __logf(seen.total))"],
    "15.2": ["key = 0; key <= row; ++key", "key = row; key >= 0; --key"],
    "15.3": ["(mosts - mosts.max()).exp()", "mosts.softmax(0)"],
    "16.1": ["(1 - torch.tanh(alpha * x) ** 2)", "torch.cosh(alpha * x) ** -2"],
    "16.2": ["x.new_empty(", "torch.empty(", "// window)", "// window).to(x)"],
    "16.3": [STRIDES, "size_t(column) * column_stride + size_t(row) * row_stride"],
}

# The exercise, words that its verdict must have, and the edits.
MISTAKES = [
    ("00.1", "out-of-bounds", "if (index < count) ", ""),
    ("00.1", "never written", "(count + 255) / 256", "max(1, count / 256)"),
    (
        "00.2",
        "column 0 of y should be column 299",
        "width - 1 - column",
        "(30 - column + 31 * width) % width",
    ),
    ("00.2", "out-of-bounds", "width - 1 - column", "width - column"),
    (
        "00.2",
        "The check cannot call it",
        "int count, int width) {\n  mirror",
        "int count) {\n  int width = 31; mirror",
    ),
    ("00.2", "keep that name. The cell has mirror", "void flip", "void mirror"),
    ("01.1", "should be -inf", "-INFINITY", "-1e30f"),
    ("01.1", "should be nan", " || isnan(value)", ""),
    ("01.2", "gives 1.25, and should give an integer", PADDING, f"{PADDING} + 0.25"),
    ("01.2", "// a whole number", "// 2", "/ 2"),
    ("01.2", "a size of 50 becomes 48", PADDING, "window // 2"),
    ("02.1", "float16 reads and writes", "problem.dtype.itemsize", "4"),
    ("02.1", "takes 139.81 µs, and you give 136.53", "1000", "1024"),
    ("02.1", "no attribute 'bytes'", "elements * problem.dtype.itemsize", "problem.bytes"),
    ("02.2", "should be True", LIMITS, LIMITS.replace("max", "").replace(",", " +")),
    ("02.2", "those FLOPs take 1 s", LIMITS, "traffic / machine.bytes_per_second"),
    ("02.2", "should give True or False", "seconds >=", "seconds -"),
    (
        "03.1",
        "Keep the one launch",
        LOOP,
        "if (first < count) y[first] = 1.0f - x[first];",
        "4, 64",
        "count / 64 + 1, 64",
    ),
    (
        "03.1",
        "not coalesced",
        LOOP,
        """const int run = (count + 255) / 256;
        for (int i = first * run; i < min(count, first * run + run); ++i) y[i] = 1.0f - x[i];""",
    ),
    ("03.1", "race", "gridDim.x * blockDim.x", "blockDim.x"),
    ("03.2", "sector_count(first=1, step=1) gives 4", SECTORS, "max(1, min(32, 4 * step))"),
    ("03.2", "sector 0 holds 0 to 7", "// 8", "// 32"),
    ("04.1", "the window of 2 must stay", WINDOW_2, ""),
    ("04.1", "outputs are wrong", "kernel<3>", "kernel<2>"),
    (
        *(
            "04.1",
            "both windows run the same code",
            "template <int Window>",
            "#define Window (width - blockDim.x + 1)",
        ),
        *(WINDOW_2, "", "if (window == 3) return kernel<3>", "return kernel"),
    ),
    ("04.2", "no version for float64", "double", "float"),
    ("04.2", "rounding explains", "1 - value", "1.0f - float(value)"),
    ("05.1", "no longer go through shared memory", "= row[127 - ", "= x[blockIdx.x * 128 + 127 - "),
    ("05.1", "race", "__syncthreads", "__syncwarp"),
    (
        "05.2",
        "Keep the half2",
        ODD_ONE,
        """
        for (int i = 2 * pair; i < min(count, 2 * pair + 2); ++i) y[i] = half(1.0f) - x[i];
        return;""",
    ),
    ("05.2", "out-of-bounds", ODD_ONE, "", "2 * pair + 1 < count", "2 * pair < count"),
    (
        "06.1",
        "no longer go through shared memory",
        "half* mine = slice + (threadIdx.y * kSide + threadIdx.x) * kCells;",
        "half mine[kCells];",
    ),
    ("06.1", "race", "z * kSide * kSide * kCells", "z * kSide * kSide * kPlanes"),
    ("06.1", "no longer has three planes", "kPlanes = 3", "kPlanes = 1"),
    ("06.2", "out-of-bounds", "if (!has_output) return;", ""),
    ("06.2", "no longer go through shared memory", "tile[threadIdx.x", "x[column"),
    (
        "06.2",
        "divergent-barrier",
        "if (!has_output) return;",
        "",
        "__syncthreads();",
        "if (!has_output) return; __syncthreads();",
    ),
    ("06.3", "race", NEXT_ROW, "__syncwarp();  //"),
    ("06.3", "no longer go through shared memory", "= tile[63", "= x[row * 64 + 63"),
    (
        "06.3",
        "Keep the single block",
        "row = 0; row < rows; ++row",
        "row = blockIdx.x; row < rows; row += rows",
        "<<<1,",
        "<<<rows,",
    ),
    (
        "07.1",
        "strides are (105, 1, 35, 5)",
        OFFSET,
        "((n * width + w) * height + h) * channels + c",
    ),
    ("07.1", "offset(n=1, c=0, h=0, w=0", "n * height + h", "h"),
    (
        "07.2",
        "Keep the float4",
        "4 * pack + 4 <= count",
        "false",
        "i < count;",
        "i < min(count, 4 * pack + 4);",
    ),
    ("07.2", "never written", LEFT_OVER, "if (4 * pack < count) y[4 * pack] = 1 - x[4 * pack];"),
    ("08.1", "tap(row=16, window=4) gives (1, 4, 0)", "// window % window", "// window"),
    ("08.1", "should give 3 integers", TAP, "divmod(row, window)"),
    ("08.1", "// a whole number", "// window**2", "/ window**2"),
    ("08.1", "window=3", TAP, "row // 16, row // 4 % 4, row % 4"),
    ("08.2", "out-of-bounds", SKIP, ""),
    ("08.2", "outputs are wrong", "- padding", "- 1"),
    ("08.2", "outputs are wrong", "continue", "break"),
    ("09.1", "2 channels", " * channels / (-(-channels // 2) * 2)", ""),
    ("09.1", "32 maps", "(-(-maps // M) * M)", "M"),
    ("09.2", "A ReLU keeps a NaN", "sum.x[i] < 0 ? 0.0f : sum.x[i]", "fmaxf(sum.x[i], 0.0f)"),
    ("09.2", "y should be relu(a @ b.T)", "wmma::col_major", "wmma::row_major"),
    (
        "09.2",
        "touched 2,048",
        RELU,
        "",
        STORE,
        f"""{STORE} __syncwarp();
        for (int i = threadIdx.x; i < 256; i += 32) if (y[i] < 0) y[i] = 0;""",
    ),
    (
        "09.2",
        "it touches 4,096 bytes",
        RELU,
        f"{STORE} wmma::load_matrix_sync(sum, y, 16, wmma::mem_row_major); {RELU}",
    ),
    (
        "10.1",
        "your code adds the bias",
        BIASES,
        "{}",
        "= sum[i];",
        "= sum[i] + bias[group + i / 2 * 8];",
    ),
    ("10.1", "y should be a @ b.T + bias", "group + 8]", "group]"),
    ("10.2", "misaligned", "kPitch = 40", "kPitch = 33"),
    ("10.2", "bank conflicts", "kPitch = 40", "kPitch = 34"),
    (
        "10.2",
        "no longer go through shared memory",
        "&results[group][",
        "&y[32 * group + ",
        "map < 8",
        "map < 0",
    ),
    ("10.3", "The first: A[1, 1]", "filters[row // 8]", "filters[row % 2]"),
    ("10.3", "raises RuntimeError", "row % 8 : row % 8 + 7", "row : row + 7"),
    ("10.3", "has the shape (16, 14)", "zeros(16, 16)", "zeros(16, 14)"),
    ("11.1", "should still be", STAGE, "F.max_pool2d(x, 2)"),
    ("11.1", "Use the `relu` that is passed in", STAGE, "F.relu(F.max_pool2d(x, 2))"),
    (
        "11.2",
        "2 launches",
        "// No ReLU kernel",
        "relu_kernel<<<1, 1>>>(y); //",
        "if (x[index] < 0) x[index] = 0.0f;",
        "",
    ),
    (
        "11.2",
        "keep a NaN",
        "if (value > best || isnan(value)) best = value;",
        "best = fmaxf(best, value);",
    ),
    (
        "11.2",
        "It stores",
        "const float* x",
        "float* x",
        "const float* corner",
        "float* corner",
        "    if (value > best",
        "corner[i / 2 * width + i % 2] = value < 0 ? 0 : value; if (value > best",
    ),
    ("11.3", "It copies 12,544 bytes", "copy(pixels) / 255", "copy(pixels / 255)"),
    ("11.3", "still on the host", "copy(pixels)", "pixels"),
    ("11.3", "has the shape (4, 1, 28, 28)", BRING, "copy(pixels) / 255"),
    ("12.1", "keep the blocks of 192", "kBlockSize = 192", "kBlockSize = 256"),
    (
        "12.1",
        "keep the tree",
        TREE,
        "",
        "if (thread == 0) atomicAdd(y, sums[0])",
        "atomicAdd(y, sums[thread])",
    ),
    ("12.1", "sum of all 192 values", "gap = 128", "gap = 64"),
    ("12.2", "sum of its row", "gap = 16", "gap = 8"),
    (
        "12.2",
        "the sum goes through memory",
        SHARES,
        f"total = 0; for (int i = 0; i < 32; ++i) total += x[index / 32 * 32 + i]; {SHARES}",
    ),
    ("13.1", "gives 2, and should give 3", "math.ceil", "int"),
    ("13.1", "bytes_per_load=16", "* bytes_per_load", "* 4"),
    ("13.2", "registers=41", "8 * math.ceil(registers / 8)", "registers"),
    (
        "13.2",
        "registers=40",
        "16_384 //",
        "16_384 /",
        "= 4 * warps_on_a_scheduler",
        "= int(4 * warps_on_a_scheduler)",
    ),
    ("13.2", "runs out first is shared memory", " + 1024", " + 1"),
    (
        "13.3",
        "stores after 5 loads",
        "index < count ? b[index] : 0.0f",
        "0",
        "+ right[i]",
        "+ b[index]",
    ),
    ("13.3", "out-of-bounds", "index < count ? a[index] : 0.0f", "a[index]"),
    ("14.1", "for 32,768 FLOPs", "2 * rows", "rows"),
    ("14.1", "columns=256", "(rows + columns)", "2 * rows"),
    ("14.2", "takes 2 wavefronts", "row // 2 % 4", "row % 4"),
    ("14.2", "Row 4 puts its pieces at [4, 5, 6, 7]", "row // 2 % 4", "row % 8"),
    ("14.3", "y should be a @ b.T", SWAPPED_BLOCKS, "[lane % 16][lane / 16 * 8]);"),
    (
        "14.3",
        "Leave the copies as they were",
        "reinterpret_cast<uint4*>(b_tile)[lane] = reinterpret_cast<const uint4*>(b)[lane];",
        "for (int i = lane; i < 256; i += 32) b_tile[i % 16][i / 16] = b[i];",
        f"load_fragment(&b_tile{SWAPPED_BLOCKS}",
        "load_fragment_transposed(&b_tile[lane % 16][lane / 16 * 8]);",
    ),
    ("15.1", "y should be x.log_softmax", " - seen.most - ", " - "),
    ("15.1", "hundreds apart", "x[i] - seen.most -", "logf(__expf(x[i] - seen.most) + 1e-30f) -"),
    ("15.2", "its own included", "key <= row", "key < row"),
    (
        "15.2",
        "need not be read",
        *("key <= row", "key < length"),
        *("float score = 0;", "float score = key > row ? -INFINITY : 0;"),
    ),
    ("15.3", "is nan", " - mosts.max()", ""),
    ("15.3", "Each counts as much as its total", "totals * ", ""),
    ("16.1", "has the shape (5,)", ".sum(0)", ".sum(1)"),
    ("16.1", "autograd disagrees", "grad_y * x", "grad_y * alpha"),
    ("16.2", "has the device cpu", "x.new_empty", "torch.empty"),
    ("16.2", "has the dtype torch.float32", "// window)", "// window).float()"),
    ("16.2", "should have (5, 1, 2, 3)", "width // window", "-(-width // window)"),
    ("16.3", "x is transposed", STRIDES, "row * row_stride + column"),
    ("16.3", "x is one value, expanded", "* column_stride]", "* max(column_stride, 1)]"),
    ("17.1", "2 rounds", "math.ceil(tiles / multiprocessors)", "tiles // multiprocessors"),
    ("17.1", "262 tiles", "math.ceil(pixels / tile_rows)", "pixels // tile_rows"),
    ("17.2", "may still be writing", "shared.full.wait(step);", "shared.full.wait(0);"),
    ("17.2", "waits at a barrier", "    __syncthreads();  // Or the next", "    // Or the next"),
    ("17.3", "stride=2", "row * stride - padding", "row - padding"),
    ("17.3", "pixel=35", "row = pixel // out_width % out_height", "row = pixel // out_width"),
]

each_exercise = pytest.mark.parametrize("number", EXERCISES)
pytestmark = pytest.mark.usefixtures("no_gpu")  # The verdicts use none, so nvcc need not build.


def test_every_exercise_has_a_check_and_two_mistakes(exercises):
    assert list(exercises) == list(EXERCISES)
    mistaken = [number for number, *_ in MISTAKES]
    assert all(mistaken.count(number) >= 2 for number in EXERCISES)


@each_exercise
def test_the_starter_fails_and_the_solution_passes(exercises, number):
    cells = exercises[number]
    first = cells.verdict_on(cells.starter)
    assert not first
    assert "The check" not in str(first), "the starter should fail on its task, and not on a call"
    assert str(cells.verdict_on(cells.solution)) == "✓ Solved."


@each_exercise
def test_another_right_answer_passes(exercises, number):
    cells = exercises[number]
    assert str(cells.verdict_on(cells.solution, *OTHER_SOLUTIONS[number])) == "✓ Solved."


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: " ".join(mistake[:2]))
def test_a_wrong_answer_is_told_why(exercises, mistake):
    number, words, *edits = mistake
    cells = exercises[number]
    result = cells.verdict_on(cells.solution, *edits)
    assert not result
    assert words in str(result)
