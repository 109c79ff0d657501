project(
  'infotide',
  'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
cython = find_program(meson.get_compiler('cython').cmd_array()[0])

checked = get_option('bounds_checks') ? 'True' : 'False'
add_project_arguments(
  '-Xboundscheck=' + checked,
  '-Xinitializedcheck=' + checked,
  '-Xwraparound=False',
  '-Xcdivision=True',
  '-Xautotestdict=False',
  '--shared=infotide._kernels._cyutility',
  '-I', meson.project_source_root() / 'src',
  language: 'cython',
)
add_project_arguments(
  cc.get_supported_arguments(
    '-ffp-contract=fast',  # strict C11 would turn fused multiply-add off
    '-fno-math-errno',
    '-Wno-psabi',
  ),
  language: 'c',
)

kernel_dir = 'src/infotide/_kernels'
kernel_headers = include_directories(kernel_dir)

# Cython's memoryview support, compiled once for all modules.
cyutility = custom_target(
  output: '_cyutility.c',
  command: [cython, '-3', '--generate-shared=@OUTPUT@'],
)
py.extension_module('_cyutility', cyutility, install: true, subdir: 'infotide/_kernels')

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64' and cc.has_argument('-march=x86-64-v4')
  instruction_sets += {
    'avx2': ['-march=x86-64-v3'],
    'avx512': ['-march=x86-64-v4', '-mprefer-vector-width=512'],
  }
endif

py.extension_module(
  'cpu', kernel_dir / 'cpu.pyx',
  c_args: instruction_sets.has_key('avx2') ? ['-DINFOTIDE_X86_BUILDS'] : [],
  install: true, subdir: 'infotide/_kernels',
)

# Keeps GCC from turning a few vector stores into a call, and from leaving helpers out of line.
tuning = cc.get_supported_arguments(
  '-fno-tree-loop-distribute-patterns',
  '-finline-limit=2000',
)
if cc.get_id() == 'gcc'
  tuning += ['--param=large-function-growth=1000', '--param=inline-unit-growth=200']
endif

kernels = [
  'boxgrid',
  'centers',
  'divergence',
  'kohonen',
  'lattice',
  'quarterbox',
]
foreach kernel : kernels
  foreach instruction_set, flags : instruction_sets
    name = kernel + '_' + instruction_set
    py.extension_module(
      name, kernel_dir / kernel + '.pyx',
      cython_args: ['--module-name', 'infotide._kernels.' + name],
      c_args: flags + tuning,
      include_directories: kernel_headers,
      install: true, subdir: 'infotide/_kernels',
    )
  endforeach
endforeach

py.extension_module('tables', kernel_dir / 'tables.pyx', install: true, subdir: 'infotide/_kernels')
py.extension_module('capi', 'src/infotide/capi.pyx', install: true, subdir: 'infotide')

install_subdir('src/infotide', install_dir: py.get_install_dir())
