#include "onnx/onnx.h"
#include "onnx/wire.h"

void qm_onnx_declare(qm_value *value)
{
    const qm_shape *known = &value->tensor.shape;
    QmPb__Dimension dims[QM_MAX_RANK], *list[QM_MAX_RANK];
    QmPb__Shape shape = QM_PB__SHAPE__INIT;
    shape.dim = list;
    for (int i = 0; i < known->rank; i++) {
        qm_pb__dimension__init(&dims[i]);
        dims[i].has_dim_value = known->dims[i] != QM_UNKNOWN;
        dims[i].dim_value = known->dims[i];
        list[shape.n_dim++] = &dims[i];
    }
    QmPb__TensorType tensor = QM_PB__TENSOR_TYPE__INIT;
    tensor.has_elem_type = true;
    tensor.elem_type = (int32_t)value->tensor.dtype;
    tensor.shape = known->rank == QM_UNKNOWN ? NULL : &shape;
    QmPb__Type type = QM_PB__TYPE__INIT;
    type.tensor_type = &tensor;
    QmPb__ValueInfo info = QM_PB__VALUE_INFO__INIT;
    info.type = &type;

    uint8_t *bytes =
        qm_module_alloc(value->graph->module, protobuf_c_message_get_packed_size(&info.base), 1);
    if (bytes)
        value->declaration = (qm_bytes){bytes, protobuf_c_message_pack(&info.base, bytes)};
}
