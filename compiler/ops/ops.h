/* What a family of operators builds on. */
#ifndef NPU_COMPILER_OPS_OPS_H
#define NPU_COMPILER_OPS_OPS_H

#include <inttypes.h>
#include <math.h>

#include "compiler/lower/codes.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/contract.h"
#include "compiler/lower/known.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/pair_real.h"
#include "compiler/lower/positions.h"
#include "compiler/lower/quantize.h"
#include "compiler/lower/reduce.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/step.h"
#include "compiler/lower/store.h"
#include "compiler/lower/words.h"
#include "compiler/ops/kit/axes.h"
#include "compiler/ops/kit/cast.h"
#include "compiler/ops/kit/elementary.h"
#include "compiler/ops/kit/extreme.h"
#include "compiler/ops/kit/formula.h"
#include "compiler/ops/kit/indices.h"
#include "compiler/ops/kit/infer.h"
#include "compiler/ops/kit/lookup.h"
#include "compiler/ops/kit/matmul.h"
#include "compiler/ops/kit/mean.h"
#include "compiler/ops/kit/product.h"
#include "compiler/ops/kit/running.h"
#include "compiler/ops/kit/window.h"

#endif
