// ExecuTorch's quantized kernels behind the registry of qmill/ops.h, so that the tests and the
// benchmark call both libraries in one way. ExecuTorch aborts on most bad arguments.
#include <qmill/ops.h>

#include <cstdio>
#include <deque>
#include <map>
#include <vector>

#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/kernel/operator_registry.h>
#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>

using namespace executorch::aten;
using namespace executorch::runtime;

namespace
{

const std::map<qm_dtype, ScalarType> scalar_types = {
    {QM_FLOAT32, ScalarType::Float},     {QM_FLOAT16, ScalarType::Half},
    {QM_BFLOAT16, ScalarType::BFloat16}, {QM_FLOAT64, ScalarType::Double},
    {QM_UINT8, ScalarType::Byte},        {QM_INT8, ScalarType::Char},
    {QM_UINT16, ScalarType::UInt16},     {QM_INT16, ScalarType::Short},
    {QM_INT32, ScalarType::Int},         {QM_INT64, ScalarType::Long},
};

// A tensor with the arrays that ExecuTorch only borrows.
struct View {
    SizesType sizes[QM_MAX_RANK];
    DimOrderType order[QM_MAX_RANK];
    StridesType strides[QM_MAX_RANK];
    TensorImpl tensor;

    explicit View(const qm_tensor &of)
        : tensor(scalar_types.at(of.dtype), of.shape.rank, lay_out(of.shape), of.data, order,
                 strides)
    {
    }

    SizesType *lay_out(const qm_shape &shape)
    {
        for (int axis = shape.rank - 1, stride = 1; axis >= 0; stride *= sizes[axis--]) {
            sizes[axis] = static_cast<SizesType>(shape.dims[axis]);
            order[axis] = static_cast<DimOrderType>(axis);
            strides[axis] = stride;
        }
        return sizes;
    }
};

EValue box(const qm_ops_value &value, std::deque<View> &views)
{
    switch (value.kind) {
    case QM_OPS_TENSOR:
        return Tensor(&views.emplace_back(*value.as.tensor).tensor);
    case QM_OPS_INT:
        return value.as.integer;
    case QM_OPS_FLOAT:
        return value.as.real;
    case QM_OPS_DTYPE:
        return static_cast<int64_t>(scalar_types.at(value.as.dtype));
    default:
        return {};
    }
}

// Its mixed_linear logs a failed check whenever the scales have groups, and then succeeds.
void log_if_fatal(et_timestamp_t, et_pal_log_level_t level, const char *, const char *, size_t,
                  const char *message, size_t)
{
    if (level == kFatal)
        std::fprintf(stderr, "ExecuTorch: %s\n", message);
}

[[maybe_unused]] const bool started =
    (register_pal(PalImpl::create(log_if_fatal, __FILE__)), runtime_init(), true);

} // namespace

const qm_ops_schema *qm_ops_find(const char *name)
{
    const auto kernel = get_op_function_from_registry(name);
    return kernel.ok() ? reinterpret_cast<const qm_ops_schema *>(*kernel) : nullptr;
}

qm_status qm_ops_call(const qm_ops_schema *schema, const qm_ops_value *arguments, size_t count,
                      qm_error *err)
{
    std::deque<View> views;
    std::vector<EValue> values(count + 1); // the last takes the result
    std::vector<EValue *> stack;
    for (size_t i = 0; i < count; i++)
        values[i] = box(arguments[i], views);
    for (EValue &value : values)
        stack.push_back(&value);

    KernelRuntimeContext context;
    reinterpret_cast<OpFunction>(schema)(context, {stack.data(), stack.size()});
    if (context.failure_state() == Error::Ok)
        return QM_OK;
    std::snprintf(err->message, sizeof err->message, "ExecuTorch refuses the arguments");
    return QM_ERR_ARGUMENT;
}
