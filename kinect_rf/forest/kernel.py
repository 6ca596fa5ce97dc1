"""The depth feature and the tree traversal, as portable LLVM vector code.

A feature is four int8 `(au, av, bu, bv)`: two probe offsets. Its value is reading A minus reading
B. A reading is the depth under the probe minus the query's, clipped to CLIP_MM; a missing depth
reads as CLIP_MM and the outside of the image as OUTSIDE_MM. Probe B at (0, 0) reads 0. If `au` is
CONTEXT_FEATURE, the value is the query's context slot `av` instead.

A node is two int32. The first holds the feature or, in a leaf, the leaf's row. The second holds
`jump << THRESHOLD_BITS | threshold`: advance `jump` nodes, and one more if the value exceeds the
threshold. A leaf has no jump and a threshold that no value exceeds, so it leads to itself.

Any query is memory-safe in any non-empty image. Nodes are validated by `Forest`, not here.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from kinect_rf.forest.queries import CONTEXT, SCALE_BITS, SCALE_U, SCALE_V, U, V, Z
from kinect_rf.jit import compile_kernel, inline_kernel

CLIP_MM = 500
OUTSIDE_MM = 560
CONTEXT_FEATURE = -128
THRESHOLD_BITS = 12
LEAF_THRESHOLD = 2 ** (THRESHOLD_BITS - 1) - 1

LANE_COUNT = 16
ROW_VECTOR_SIZE = 64  # the leaf columns that are summed at once
BLOCK_SIZE = 128  # independent traversals in flight, which hide each other's memory latency
# A block has a row for each query column before the context, and then these. The names before an
# underscore take two rows, as their values have 64 bits.
(
    QUERY_OFFSET,  # where the traversal's query starts in the array of queries
    NODE_INDEX,  # the traversal's node
    NODE, _,  # that node's two words
    ADDRESS_A, _, INDEX_B,  # what to read for each probe
    READ_A, READ_B,
    OUTSIDE,  # a bit for each probe
    BLOCK_ROW_COUNT,
) = range(CONTEXT, CONTEXT + 11)  # fmt: skip

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_VECTOR, _WIDE = ir.VectorType(_I32, LANE_COUNT), ir.VectorType(_I64, LANE_COUNT)
_PREFETCH_FOR_READ = (0, 3, 1)  # the arguments of llvm.prefetch


def _emit_prefetch(builder: ir.IRBuilder, pointer: ir.Value) -> None:
    byte_pointer = ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [byte_pointer, _I32, _I32, _I32])
    prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(prefetch, [builder.bitcast(pointer, byte_pointer), *map(_I32, _PREFETCH_FOR_READ)])


class _LaneEmitter:
    """Emits code for the LANE_COUNT traversals of a block that start at `lane`."""

    def __init__(self, builder: ir.IRBuilder, block: Any, lane: ir.Value) -> None:
        self.b, self._block, self._lane = builder, block.data, lane

    def broadcast(self, value: int | ir.Value, ir_type: ir.VectorType = _VECTOR) -> ir.Value:
        if isinstance(value, int):
            return ir_type([value] * LANE_COUNT)
        first = self.b.insert_element(
            ir_type(ir.Undefined), self.b.trunc(value, ir_type.element), _I32(0)
        )
        return self.b.shuffle_vector(first, first, _VECTOR([0] * LANE_COUNT))

    def get_pointer(self, row: int, ir_type: ir.Type, traversal: int = 0) -> ir.Value:
        start = self.b.gep(self._block, [_I32(row * BLOCK_SIZE + traversal * ir_type.width // 32)])
        return self.b.gep(self.b.bitcast(start, ir_type.as_pointer()), [self._lane])

    def load_row(self, row: int, ir_type: ir.VectorType = _VECTOR) -> ir.Value:
        return self.b.load(
            self.b.bitcast(self.get_pointer(row, ir_type.element), ir_type.as_pointer()), align=4
        )

    def store_row(self, value: ir.Value, row: int) -> None:
        ir_type = value.type
        self.b.store(
            value,
            self.b.bitcast(self.get_pointer(row, ir_type.element), ir_type.as_pointer()),
            align=4,
        )

    def read_probes(self, image: ir.Value) -> None:
        """Load the pixel at each probe's address.

        These are plain loads: they are faster than the gather instruction, and every CPU has them.
        """
        b, pixel = self.b, _I16.as_pointer()
        for traversal in range(LANE_COUNT):
            first = b.inttoptr(b.load(self.get_pointer(ADDRESS_A, _I64, traversal), align=4), pixel)
            second = self._get_element_pointer(image, _I16, INDEX_B, traversal)
            for pointer, target in ((first, READ_A), (second, READ_B)):
                b.store(b.zext(b.load(pointer), _I32), self.get_pointer(target, _I32, traversal))

    def fetch_nodes(self, nodes: ir.Value) -> None:
        """Read each traversal's node, and prefetch its children."""
        b = self.b
        for traversal in range(LANE_COUNT):
            pointer = self._get_element_pointer(nodes, _I64, NODE_INDEX, traversal)
            node = b.load(pointer, align=4)
            b.store(node, self.get_pointer(NODE, _I64, traversal), align=4)
            child = b.gep(pointer, [b.lshr(node, _I64(32 + THRESHOLD_BITS))])
            _emit_prefetch(b, child)

    def _get_element_pointer(
        self, table: ir.Value, ir_type: ir.Type, row: int, traversal: int
    ) -> ir.Value:
        index = self.b.zext(self.b.load(self.get_pointer(row, _I32, traversal)), _I64)
        return self.b.gep(self.b.bitcast(table, ir_type.as_pointer()), [index])

    def get_node_words(self) -> tuple[ir.Value, ir.Value]:
        """The feature word and the split word of each traversal's node."""
        b, both = self.b, self.load_row(NODE, _WIDE)
        return b.trunc(both, _VECTOR), b.trunc(b.lshr(both, self.broadcast(32, _WIDE)), _VECTOR)

    def extract_signed_bits(self, word: ir.Value, first: int, count: int) -> ir.Value:
        return self.b.ashr(
            self.b.shl(word, self.broadcast(32 - first - count)), self.broadcast(32 - count)
        )

    def compare_equal(self, value: ir.Value, constant: int) -> ir.Value:
        return self.b.icmp_signed("==", value, self.broadcast(constant))

    def clip_magnitude(self, value: ir.Value, limit: int) -> ir.Value:
        for comparison, bound in ((">", self.broadcast(limit)), ("<", self.broadcast(-limit))):
            value = self.b.select(self.b.icmp_signed(comparison, value, bound), bound, value)
        return value


def _emit_addresses(lanes: _LaneEmitter, image: Any, queries: Any) -> None:
    """Compute the addresses that each traversal's feature reads.

    With `_emit_feature_value`, this is the one definition of the feature, for inference and training.
    """
    b, broadcast, row, (feature, _) = (
        lanes.b,
        lanes.broadcast,
        lanes.load_row,
        lanes.get_node_words(),
    )
    height, width = map(broadcast, cgutils.unpack_tuple(b, image.shape))
    au, av, bu, bv = (lanes.extract_signed_bits(feature, 8 * byte, 8) for byte in range(4))

    def compute_pixel(offset: ir.Value, centre: int, scale: int) -> ir.Value:
        scaled = b.add(b.mul(offset, row(scale)), broadcast(1 << SCALE_BITS - 1))
        return b.add(row(centre), b.ashr(scaled, broadcast(SCALE_BITS)))

    indices, outside = [], broadcast(0)
    for bit, du, dv in ((1, au, av), (2, bu, bv)):
        u, v = compute_pixel(du, U, SCALE_U), compute_pixel(dv, V, SCALE_V)
        inside = b.and_(b.icmp_unsigned("<", u, width), b.icmp_unsigned("<", v, height))
        indices.append(b.select(inside, b.add(b.mul(v, width), u), broadcast(0)))
        outside = b.select(inside, outside, b.or_(outside, broadcast(bit)))

    # Probe A also loads a context slot: the low half of that int32.
    column, columns = (
        b.add(av, broadcast(CONTEXT)),
        broadcast(cgutils.unpack_tuple(b, queries.shape)[1]),
    )
    column = b.select(b.icmp_unsigned("<", column, columns), column, broadcast(0))
    is_context = lanes.compare_equal(au, CONTEXT_FEATURE)
    halves = b.select(is_context, b.shl(b.add(row(QUERY_OFFSET), column), broadcast(1)), indices[0])
    starts = (broadcast(b.ptrtoint(array.data, _I64), _WIDE) for array in (queries, image))
    offsets = b.shl(b.zext(halves, _WIDE), broadcast(1, _WIDE))
    lanes.store_row(b.add(b.select(is_context, *starts), offsets), ADDRESS_A)
    lanes.store_row(indices[1], INDEX_B)
    lanes.store_row(outside, OUTSIDE)


def _emit_feature_value(lanes: _LaneEmitter) -> ir.Value:
    b, broadcast, row, (feature, _) = (
        lanes.b,
        lanes.broadcast,
        lanes.load_row,
        lanes.get_node_words(),
    )

    def compute_reading(bit: int, depth: ir.Value) -> ir.Value:
        relative_mm = lanes.clip_magnitude(b.sub(depth, row(Z)), CLIP_MM)
        relative_mm = b.select(lanes.compare_equal(depth, 0), broadcast(CLIP_MM), relative_mm)
        return b.select(
            lanes.compare_equal(b.and_(row(OUTSIDE), broadcast(bit)), 0),
            relative_mm,
            broadcast(OUTSIDE_MM),
        )

    is_unary = lanes.compare_equal(b.lshr(feature, broadcast(16)), 0)
    difference = b.sub(
        compute_reading(1, row(READ_A)),
        b.select(is_unary, broadcast(0), compute_reading(2, row(READ_B))),
    )
    context = lanes.clip_magnitude(lanes.extract_signed_bits(row(READ_A), 0, 16), LEAF_THRESHOLD)
    return b.select(
        lanes.compare_equal(lanes.extract_signed_bits(feature, 0, 8), CONTEXT_FEATURE),
        context,
        difference,
    )


def _define_intrinsic(returns: Any = types.void) -> Any:
    """Define an intrinsic `(block, lane, first array, second array)` from its code emitter."""

    def decorate_emitter(emit: Any) -> Any:
        def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            block, first, second = (
                context.make_array(signature.args[index])(context, builder, values[index])
                for index in (0, 2, 3)
            )
            return emit(_LaneEmitter(builder, block, values[1]), first, second)

        def resolve_signature(_typing: Any, block: Any, lane: Any, first: Any, second: Any) -> Any:
            return returns(block, types.intp, first, second), generate_code

        return intrinsic(resolve_signature)

    return decorate_emitter


@_define_intrinsic()
def _fetch_nodes(lanes: _LaneEmitter, nodes: Any, _: Any) -> None:
    lanes.fetch_nodes(nodes.data)


@_define_intrinsic(types.boolean)
def _compute_addresses(lanes: _LaneEmitter, image: Any, queries: Any) -> ir.Value:
    """False if all of these traversals are at leaves."""
    _emit_addresses(lanes, image, queries)
    at_leaves = lanes.b.bitcast(
        lanes.compare_equal(lanes.get_node_words()[1], LEAF_THRESHOLD), ir.IntType(LANE_COUNT)
    )
    return lanes.b.icmp_signed("!=", at_leaves, at_leaves.type(-1))


@_define_intrinsic()
def _read_probes(lanes: _LaneEmitter, image: Any, _: Any) -> None:
    lanes.read_probes(image.data)


@_define_intrinsic()
def _advance_nodes(lanes: _LaneEmitter, *_: Any) -> None:
    b, (_, split) = lanes.b, lanes.get_node_words()
    above = b.icmp_signed(
        ">", _emit_feature_value(lanes), lanes.extract_signed_bits(split, 0, THRESHOLD_BITS)
    )
    jump = b.lshr(split, lanes.broadcast(THRESHOLD_BITS))
    lanes.store_row(
        b.add(b.add(lanes.load_row(NODE_INDEX), jump), b.zext(above, _VECTOR)), NODE_INDEX
    )


@_define_intrinsic()
def _store_feature_values(lanes: _LaneEmitter, *_: Any) -> None:
    lanes.store_row(_emit_feature_value(lanes), NODE_INDEX)


@compile_kernel()
def _traverse_block(
    nodes: np.ndarray, image: np.ndarray, queries: np.ndarray, block: np.ndarray, count: int
) -> None:
    """Advance `count` traversals to their leaves, whose rows are then in NODE.

    Jumps only go forward, so this terminates. Each step has its own loop, so that its stores
    retire before the next step loads them.
    """
    while True:
        has_inner_node = False
        for lane in range(0, count, LANE_COUNT):
            _fetch_nodes(block, lane, nodes, nodes)
        for lane in range(0, count, LANE_COUNT):
            has_inner_node |= _compute_addresses(block, lane, image, queries)
        if not has_inner_node:
            return
        for lane in range(0, count, LANE_COUNT):
            _read_probes(block, lane, image, queries)
        for lane in range(0, count, LANE_COUNT):
            _advance_nodes(block, lane, image, queries)


@inline_kernel
def _allocate_block() -> np.ndarray:
    """Allocate a block whose rows are aligned to cache lines."""
    padded = np.zeros(BLOCK_ROW_COUNT * BLOCK_SIZE + LANE_COUNT, np.int32)
    return padded[-np.int64(padded.ctypes.data) % 64 // 4 :]


@inline_kernel
def _broadcast_query(
    block: np.ndarray, queries: np.ndarray, row: int, first_lane: int, lane_count: int
) -> None:
    for column in range(QUERY_OFFSET + 1):
        value = queries[row, column] if column < QUERY_OFFSET else row * queries.shape[1]
        for lane in range(lane_count):
            block[np.uint32(column * BLOCK_SIZE + first_lane + lane)] = value


@inline_kernel
def _traverse_trees(
    nodes: np.ndarray,
    roots: np.ndarray,
    image: np.ndarray,
    queries: np.ndarray,
    block: np.ndarray,
    leaves: np.ndarray,
    first: int,
) -> None:
    """Fill one block's length of `leaves` from tree `first`, with the queries in `block`."""
    count = min(BLOCK_SIZE, len(roots) - first)
    for lane in range(count):
        block[NODE_INDEX * BLOCK_SIZE + lane] = roots[np.uint32(first + lane)]
    _traverse_block(nodes, image, queries, block, count)
    for lane in range(count):
        leaves[np.uint32(first + lane)] = block[NODE * BLOCK_SIZE + 2 * lane]


@compile_kernel()
def find_leaves(
    nodes: np.ndarray, roots: np.ndarray, image: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    """Return the (queries, trees) leaf rows. Lanes hold queries, or trees if there are more."""
    leaves, block = np.empty((len(queries), len(roots)), np.int32), _allocate_block()
    if len(roots) < len(queries):
        for first in range(0, len(queries), BLOCK_SIZE):
            count = min(BLOCK_SIZE, len(queries) - first)
            for lane in range(count):
                for column in range(CONTEXT):
                    block[column * BLOCK_SIZE + lane] = queries[np.uint32(first + lane), column]
                block[QUERY_OFFSET * BLOCK_SIZE + lane] = (first + lane) * queries.shape[1]
            for tree in range(len(roots)):
                for lane in range(count):
                    block[NODE_INDEX * BLOCK_SIZE + lane] = roots[tree]
                _traverse_block(nodes, image, queries, block, count)
                for lane in range(count):
                    leaves[np.uint32(first + lane), tree] = block[NODE * BLOCK_SIZE + 2 * lane]
        return leaves
    for row in range(len(queries)):
        _broadcast_query(block, queries, row, 0, BLOCK_SIZE)
        for first in range(0, len(roots), BLOCK_SIZE):
            _traverse_trees(nodes, roots, image, queries, block, leaves[row], first)
    return leaves


@compile_kernel()
def predict(
    nodes: np.ndarray,
    roots: np.ndarray,
    values: np.ndarray,
    quantization_scales: np.ndarray,
    image: np.ndarray,
    queries: np.ndarray,
) -> np.ndarray:
    """Return the (queries, columns) float32 sum of the leaves that each query reaches."""
    leaves = find_leaves(nodes, roots, image, queries)
    totals = np.empty((len(queries), len(quantization_scales)), np.float32)
    for column in range(len(quantization_scales)):
        for row in range(len(queries)):
            total = 0
            for tree in range(len(roots)):
                total += values[np.uint32(leaves[row, tree]), column]
            totals[row, column] = total * quantization_scales[column]
    return totals


@compile_kernel()
def find_grouped_leaves(
    nodes: np.ndarray, roots: np.ndarray, image: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    """Return the (trees,) leaf rows, where each group of LANE_COUNT trees has its own query.

    Groups past the last query reuse it.
    """
    leaves, block = np.empty(len(roots), np.int32), _allocate_block()
    for first in range(0, len(roots), BLOCK_SIZE):
        for lane in range(0, BLOCK_SIZE, LANE_COUNT):
            row = min((first + lane) // LANE_COUNT, len(queries) - 1)
            _broadcast_query(block, queries, row, lane, LANE_COUNT)
        _traverse_trees(nodes, roots, image, queries, block, leaves, first)
    return leaves


@intrinsic
def _prefetch_row(_typing_context: Any, array: Any, row: Any) -> Any:
    """Prefetch both ends of one row of a C-ordered 2-D array."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        table = context.make_array(signature.args[0])(context, builder, values[0])
        width = cgutils.unpack_tuple(builder, table.shape)[1]
        start = builder.mul(values[1], width)
        for index in (start, builder.add(start, builder.sub(width, _I64(1)))):
            _emit_prefetch(builder, builder.gep(table.data, [index]))

    return types.void(array, types.intp), generate_code


@compile_kernel()
def predict_grouped(
    nodes: np.ndarray,
    roots: np.ndarray,
    values: np.ndarray,
    quantization_scales: np.ndarray,
    linear_weights: np.ndarray,
    image: np.ndarray,
    queries: np.ndarray,
) -> np.ndarray:
    """Return the (columns,) sum of the grouped leaves, plus a linear term in query 0's context."""
    leaves = find_grouped_leaves(nodes, roots, image, queries)
    for leaf in leaves:
        _prefetch_row(values, leaf)
    column_count, flat_values = values.shape[1], values.ravel()
    prediction = np.zeros(column_count, np.float32)
    for slot in range(min(len(linear_weights), queries.shape[1] - CONTEXT)):
        value = np.float32(queries[0, CONTEXT + slot])
        for column in range(column_count):
            prediction[column] += value * linear_weights[slot, column]
    totals = np.zeros(ROW_VECTOR_SIZE, np.int32)
    for first in range(0, column_count, ROW_VECTOR_SIZE):
        count, totals[:] = min(ROW_VECTOR_SIZE, column_count - first), 0
        for leaf in leaves:
            start = leaf * column_count + first
            # A whole vector overruns into the next row, whose sums are ignored; it has no tail.
            if count > 4 and start + ROW_VECTOR_SIZE <= len(flat_values):
                _add_vector(totals, flat_values, start)
            else:
                for column in range(count):
                    totals[column] += flat_values[np.uint64(start + column)]
        for column in range(count):
            scale = quantization_scales[first + column]
            prediction[first + column] += np.float32(totals[column]) * scale
    return prediction


@intrinsic
def _add_vector(_typing_context: Any, totals: Any, values: Any, start: Any) -> Any:
    """Add ROW_VECTOR_SIZE int8 `values`, from `start`, to the int32 `totals`."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        sums, terms = (
            context.make_array(signature.args[index])(context, builder, arguments[index]).data
            for index in (0, 1)
        )
        wide, narrow = (ir.VectorType(each, ROW_VECTOR_SIZE) for each in (_I32, ir.IntType(8)))
        sums = builder.bitcast(sums, wide.as_pointer())
        terms = builder.bitcast(builder.gep(terms, [arguments[2]]), narrow.as_pointer())
        vector = builder.sext(builder.load(terms, align=1), wide)
        builder.store(builder.add(builder.load(sums, align=4), vector), sums, align=4)

    return types.void(totals, values, types.intp), generate_code


@compile_kernel()
def compute_features(
    split_features: np.ndarray,
    pixels: np.ndarray,
    layout: np.ndarray,
    frame_indices: np.ndarray,
    queries: np.ndarray,
) -> np.ndarray:
    """Return the (queries, features) int16 feature matrix, for queries in many images.

    `split_features` has one row for all queries, or one row for each. `pixels` holds the images
    end to end, and `layout[frame_indices[i]]` is the (start, height, width) of query i's image.
    """
    feature_count = split_features.shape[1]
    matrix, block = np.empty((len(queries), feature_count), np.int16), _allocate_block()
    for row in range(len(queries)):
        start, height, width = layout[frame_indices[row]]
        image = pixels[start : start + height * width].reshape(height, width)
        query, feature_row = queries[row : row + 1], min(row, len(split_features) - 1)
        _broadcast_query(block, query, 0, 0, BLOCK_SIZE)
        for first in range(0, feature_count, BLOCK_SIZE):
            count = min(BLOCK_SIZE, feature_count - first)
            for lane in range(count):
                feature = split_features[feature_row, np.uint32(first + lane)]
                block[NODE * BLOCK_SIZE + 2 * lane] = feature
            for lane in range(0, count, LANE_COUNT):
                _compute_addresses(block, lane, image, query)
            for lane in range(0, count, LANE_COUNT):
                _read_probes(block, lane, image, query)
            for lane in range(0, count, LANE_COUNT):
                _store_feature_values(block, lane, image, query)
            for lane in range(count):
                matrix[row, np.uint32(first + lane)] = block[NODE_INDEX * BLOCK_SIZE + lane]
    return matrix
