"""Seeded valid programs, written to mislead the rewriter. Each must run right."""

import os
import random

import pytest
import torch

import gpulab
from gpulab.measure.resources import compile_for_report
from gpulab.runtime.library import Program
from gpulab.runtime.source import Source

pytestmark = pytest.mark.usefixtures("no_gpu")

SEEDS = range(int(os.environ.get("GPULAB_FUZZ_PROGRAMS", 8)))
KERNELS = 12

PRELUDE = r"""
template <typename T> struct Box { T value; };
template <typename A, typename B> struct Pair { A first; B second; };
template <int N> struct Number { static constexpr int value = N; };
struct Sink { template <typename T> friend int operator<<(Sink, Box<T>) { return 0; } };
#define LAUNCH(kernel, ...) kernel<<<1, 4>>>(__VA_ARGS__)
#define SHARE(type, name) __shared__ type name[4]
#define SIZES <<<1, 4, 16>>>
#define FAST __shared__
__host__ __device__ constexpr int second(int, int b) { return b; }
"""
GAPS = [" "] * 12 + [
    "\n",
    "\t",
    " \\\n ",
    " /* k<<<1, 2>>>(y); __shared__ int z; */ ",
    " // don't k<<<1, \"2>>>(y\n",
    " // __shared__ \\\n k<<<\n",
    " /* // ' \n */ ",
    "\n#if 0\nk<<<1; __shared__ int = ;\n#endif\n",
]
# Each is 0. Spaces mark where a gap may go, and ~ is a space that stays.
ZEROS = [
    '( int ) sizeof ( "k<<<1,~1>>>();\\"~__shared__" ) - 27',
    '( int ) sizeof ( R"x(<<<)"~>>>()x" ) - 11',
    "'<' - '\\'' + '\"' - 55",
    "1'024 >> 11",
    "( 1 < 2 ) - ( 2 > 1 )",
    "Number < ( 4 >> 3 ) > :: value",
    "( int ) sizeof ( Box<Box<Box<char>>> ) - 1",
    "( int ) sizeof ( Box<Pair<char,~Box<char>>> ) - 2",
    "second ( 1 << 2 , 0 )",
    "Box<Box<int>> { { 0 } } . value . value",
    "int ( )",
]
# How to declare `s`, and how to name its cell i.
SHARED = [
    ("__shared__ int s [ 4 ] ;", "s[{}]"),
    ("static __shared__ volatile int a , s [ 2 ] [ 4 ] , * p ;", "s[1][{}]"),
    ("int __shared__ t [ 1 < 2 ? 3 : 5 ] , s [ 16 >> 2 ] ;", "s[{}]"),
    ("unsigned long __shared__ s [ 4 ] ;", "s[{}]"),
    ("volatile int __shared__ s [ 4 ] ;", "s[{}]"),
    ("extern __shared__ __align__(16) int s [ ] ;", "s[{}]"),
    ("alignas ( 8 ) __shared__ Pair < int , Box<Box<int>> > t , s [ 4 ] ;", "s[{}].first"),
    ("__shared__ Box<Pair<char,~Box<int>>> s [ second ( 1 , 4 ) ] ;", "s[{}].value.second.value"),
    ("__shared__ struct { int a , b [ 4 ] ; } s ;", "s.b[{}]"),
    ("__shared__ union { int a [ 4 ] ; float f ; } t , s ;", "s.a[{}]"),
    ("__shared__ decltype ( 1 + 1 ) s [ 4 ] __attribute__ ( ( aligned ( 16 ) ) ) ;", "s[{}]"),
    ("SHARE(int,~s) ;", "s[{}]"),
    ("__shared__ int ( s ) [ 4 ] , ( * rows ) [ 4 ] ;", "s[{}]"),
    ("FAST int s [ 4 ] ;", "s[{}]"),
    ("extern volatile int __shared__ s [ ] ;", "s[{}]"),
    ("static Pair < int , Box<int> > __shared__ __align__(8) s [ 4 ] ;", "s[{}].first"),
]
# What stands before and after the kernel `K`, and how it is named in a launch.
FORMS = [
    ("", "", "K"),
    ("static", "", "( K )"),
    ("", "", ":: K"),
    ("", "", "( * K )"),
    ("namespace outer { namespace inner {", "} }", "outer :: inner :: K"),
    ("template < typename T = int >", "", "K < >"),
    ("template < typename T >", "", "K<Box<Pair<int,~Box<int>>>>"),
    ("template < int N , bool B >", "", "K < ( 8 >> 1 ) , ( 1 < 2 ) >"),
    ("template < int N , bool B >", "", "K < 1 << 2 , 1 <= 2 >"),
    ("namespace space { template < int N >", "}", ":: space :: template K < Number<3>::value >"),
]
CONFIGURATIONS = [
    "1 , 4 , 16",
    "dim3 ( 1 , 1 ) , dim3 { 4 , 1 , 1 } , 4 * sizeof ( int ) , 0",
    "2 > 1 ? 1 : 9 , 16 >> 2 , 1 << 4",
    "Number<1>::value , sizeof ( Box<Box<Box<int>>> ) , second ( 0 , 16 ) , nullptr",
    "1 + ZERO , 4 , 16",
    "1 , 4 , sizeof ( Box<Box<Box<int4>>> )",
]
STATEMENTS = [
    "CALL ;",
    "if ( y ) CALL ; else ( void ) 0 ;",
    "if ( ! y ) { } else CALL ;",
    "for ( int i = 0 ; i < 1 ; ++ i ) CALL ;",
    "do CALL ; while ( 0 ) ;",
    "[ & ] { return CALL ; } ( ) ;",
    "switch ( 1 ) { case 1 : CALL ; }",
    "( void ) ( Sink { } << Box<int> { } ) , CALL ;",
    "y ? CALL : ( void ) 0 ;",
]


def program(seed, count):
    """Kernel n mirrors four threads' numbers through shared memory, and adds n."""
    pick = random.Random(seed).choice
    kernels, launches = [], []
    for n in range(count):
        (declaration, cell), (before, after, name) = pick(SHARED), pick(FORMS)
        kernels.append(
            f"{before} __global__ void K ( int * y , int n , int zero = 0 ) {{ {declaration} "
            f"{cell.format('threadIdx.x')} = threadIdx.x + ZERO ; __syncthreads ( ) ; "
            f"y [ threadIdx.x ] = {cell.format('3-threadIdx.x')} + n + zero ; }} {after}"
        )
        arguments = f"y + {4 * n} , {n} {pick(['', ', 0', ', ZERO', ', { }'])}"
        calls = [f"{name} <<< {pick(CONFIGURATIONS)} >>> ( {arguments} )"] * 8
        calls.append(f"{name} SIZES ( {arguments} )")
        if name == "K" and "extern" not in declaration:
            calls += [f"LAUNCH(K,~y+{4 * n},~{n})"] * 8
        if "(" in name[0]:  # Through a pointer there are no default arguments.
            calls = [f"{name} <<< {pick(CONFIGURATIONS)} >>> ( y + {4 * n} , {n} , 0 )"]
        launches.append(pick(STATEMENTS).replace("CALL", pick(calls)))
        for parts in (kernels, launches):
            words = [f"( {pick(ZEROS)} )" if w == "ZERO" else w for w in parts[-1].split()]
            parts[-1] = " ".join(words).replace("K", f"kernel_{n}")
    words = " ".join([*kernels, "void run ( int * y ) {", *launches, "}"]).split()
    return PRELUDE + "".join(word.replace("~", " ") + pick(GAPS) for word in words)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_program_runs_right(seed):
    y = torch.zeros(KERNELS, 4, dtype=torch.int32)
    assert gpulab.trace(gpulab.compile(program(seed, KERNELS), ["run"]).run, y).findings == []
    assert torch.equal(y, torch.arange(KERNELS)[:, None] + torch.tensor([3, 2, 1, 0]))


@pytest.mark.nvcc
@pytest.mark.parametrize("seed", SEEDS[::4])
def test_the_programs_are_valid_cuda(seed):
    source = Source(program(seed, KERNELS), ())
    assert compile_for_report(Program(source, (), ()), 75)
