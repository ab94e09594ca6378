"""Right kernels earn every mark, and each kind of wrong one loses some, with a reason."""

import types

import pytest
import torch

import gpulab
from gpulab.checking.running import run_and_compare
from gpulab.classroom import Blur, Centre, TallMax, marking
from gpulab.classroom.assignment import without_solutions
from gpulab.classroom.grader import grade_files
from gpulab.classroom.submission import Submission
from gpulab.measure.resources import compile_for_report

STORE = "y[index] = sum / (window * window);"
COUNT = "const size_t count = size_t(planes) * out_height * out_width;"
PRODUCT = "wmma::mma_sync(sum, a, b, sum);"
RESULT = "wmma::store_matrix_sync(&result[0][warp * kTile], sum, kPixels, wmma::mem_row_major);"

# The assignment, edits to its solution, the points that are left, and words of the feedback.
WRONG = {
    "nothing written": ("avg-pool", (STORE, ""), 0, "never written"),
    "partly written": (
        "avg-pool",
        ("index >= count", "index >= count - 1"),
        0,
        "(1 never written)",
    ),
    "square shapes only": (
        "avg-pool",
        ("plane[row * width", "plane[row * height"),
        2,
        "on 1×3×9×70",
    ),
    "padding left out of the divisor": (
        "avg-pool",
        ("(window * window)", "(window * (min(top + window, height) - max(top, 0)))"),
        4,
        "padding 1",
    ),
    "a maximum that starts at zero": (
        "tall-max",
        ("best = cells[i];", "best = fmaxf(0.0f, cells[i]);"),
        0,
        "is 0, and should be -",
    ),
    "changed input": (
        "avg-pool",
        (STORE, f"{STORE} if (index == count - 1) const_cast<float*>(x)[0] = 0;"),
        0,
        "changed its input x",
    ),
    "a cached answer": (
        "avg-pool",
        (
            COUNT,
            f"""{COUNT}
            static float* kept;
            static size_t kept_count;
            if (kept_count == count) {{
              cudaMemcpy(y, kept, 4 * count, cudaMemcpyDeviceToDevice);
              return;
            }}
            cudaMalloc(&kept, 4 * (kept_count = count));
            avg_pool_kernel<<<count, 1>>>(x, kept, count, height, width, out_height, out_width,
                                          window, stride, padding);""",
        ),
        0,
        "When called again",
    ),
    "a race with the right values": (
        "avg-pool",
        (
            "if (index >= count) return;",
            "if (index >= count) index = 0;",
            "const size_t index",
            "size_t index",
            STORE,
            f"y[index] = 0; {STORE}",  # If all wrote one value, it would be only a warning.
        ),
        7,
        "race on line",
    ),
    "work on the host": (
        "avg-pool",
        (COUNT, f"{COUNT} float first; cudaMemcpy(&first, x, 4, cudaMemcpyDeviceToHost);"),
        0,
        "Kernels must do the work",
    ),
    "work in a library": (
        "avg-pool",
        (
            "__global__",
            "#include <cublas_v2.h>\n__global__",
            COUNT,
            f"""{COUNT} cublasHandle_t handle;
            cublasCreate(&handle);
            cublasScopy(handle, 1, x, 1, y, 1);
            cublasDestroy(handle);""",
        ),
        0,
        "it calls cuBLAS",
    ),
    "only the shapes that it was shown": (
        "avg-pool",
        (COUNT, f"{COUNT} if (width > 100) throw std::invalid_argument(std::to_string(width));"),
        8,
        "On a hidden case:\nthe call failed.",
    ),
    "an endless loop": ("avg-pool", (STORE, "while (count) {}"), 0, "endless-loop"),
    "exit(0)": ("avg-pool", (COUNT, f"{COUNT} exit(0);"), 0, "called exit(0)"),
    "coalesced but not unrolled": (
        "tall-max",
        ("kRows = 8", "kRows = 1"),
        6,
        "global_load_sectors is 20 for each 32 outputs, and the budget is 8",
    ),
    "a tile with no padding": ("blur", ("kReach + 2;", "kReach;"), 8, "bank_conflicts"),
    "no barrier between planes": (
        "centre",
        ("__syncthreads();  // Or the next plane", "// "),
        8,
        "race on line",
    ),
    "tensor cores for show": (
        "strided-conv",
        (
            "  wmma::fill_fragment(sum, 0.0f);",
            "wmma::fill_fragment(sum, 0.0f); float own[8] = {};",
            PRODUCT,
            f"""{PRODUCT}
            for (int i = 0; i < 8 * kTile; ++i) {{
              own[i / kTile] += float(filters[m][i % kTile]) *
                                float(inputs[i % kTile][k * 8 + i / kTile]);
            }}""",
            RESULT,
            "for (int i = 0; i < 8; ++i) (&result[0][0])[threadIdx.x * 8 + i] = own[i];",
        ),
        4,
        "does not come from tensor cores",
    ),
}


def marked(source, rubric):
    function = marking.entry_point(Submission(source), rubric)
    lost = [
        (criterion, marking.first_complaint(function, criterion)) for criterion in rubric.criteria
    ]
    score = sum(criterion.points for criterion, reason in lost if reason is None)
    return score, "\n".join(reason for _, reason in lost if reason)


def test_the_solution_earns_full_marks_and_the_starter_does_not(each_assignment):
    rubric = each_assignment.rubric
    assert marked(each_assignment.solution, rubric) == (rubric.points, "")
    assert marked(each_assignment.starter, rubric)[0] <= rubric.points / 5


@pytest.mark.gpu
def test_the_solution_is_right_on_the_gpu_and_gets_a_time(each_assignment):
    rubric = each_assignment.rubric
    function = marking.entry_point(Submission(each_assignment.solution), rubric)
    for problem in (case.problem for criterion in rubric.criteria for case in criterion.cases):
        assert run_and_compare(function, problem, problem.inputs("cuda"), {}).complaint is None
    (report,) = grade_files([each_assignment.path], rubric, timed=True)
    assert (report.score, report.microseconds > 0) == (rubric.points, True)


@pytest.mark.nvcc
def test_solution_and_starter_build_for_a_t4(each_assignment, no_gpu):
    for source in (each_assignment.solution, each_assignment.starter):
        program = gpulab.compile(source)._program
        usages = compile_for_report(program, 75)
        assert len(usages) == source.count("__global__")


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_kernel_loses_marks(assignment, fault):
    name, edits, points, words = WRONG[fault]
    chosen = assignment(name)
    source = "#include <stdexcept>\n#include <string>\n" + chosen.edited(*edits)
    score, feedback = marked(source, chosen.rubric)
    assert words in feedback
    assert score == points


def test_an_extension_is_not_marked(no_gpu):
    rubric = types.SimpleNamespace(function="pool", parameters=["x"])
    source = "torch::Tensor pool(torch::Tensor x) { return torch::max_pool2d(x, 2); }"
    with pytest.raises(TypeError, match="not a PyTorch extension"):
        marking.entry_point(Submission(source, ()), rubric)


def test_parameters_count_by_position(assignment):
    chosen = assignment("tall-max")
    renamed = chosen.solution.replace("height", "h").replace("width", "w")
    assert marked(renamed, chosen.rubric) == (10, "")
    with pytest.raises(TypeError, match="must take the 5 parameters"):
        marked("void tall_max(const float* x) {}", chosen.rubric)


@pytest.mark.parametrize(
    "source",
    ["// BEGIN SOLUTION\nsecret", "secret\n// END SOLUTION", "// begin solution\n// end solution"],
)
def test_a_solution_that_is_marked_wrongly_is_not_released(source):
    with pytest.raises(ValueError, match="could reach the students"):
        without_solutions(source)


def test_the_problems_mean_what_their_assignments_say():
    x = torch.tensor([[[[0.0, 0, 16, 0, 32], [16, 0, 0, 0, 0]]]])
    assert Blur(x.shape).pytorch({"x": x})[0, 0].T.tolist() == [[1, 4, 8, 14, 23], [11, 5, 1, 0, 0]]
    assert TallMax(x.mT.shape).pytorch({"x": x.mT}).flatten().tolist() == [32, 16]
    assert Centre(x.shape).pytorch({"x": x})[0, 0, 0, 0] == -6.4
