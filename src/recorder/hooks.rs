//! The driver calls that are watched, and what each means.

use std::ffi::{CStr, c_char};

use crate::cuda::{
    self, Address, AllocationNode, Arguments, Device, Handle, IpcHandle, KernelNode, LaunchConfig,
    Node, Properties, SUCCESS, Status,
};
use crate::hook::{self, hooks};
use crate::memory::{self, NO_OWNER, allocated, allocated_by, allocated_from, described, free};
use crate::owners::{self, free_owned};
use crate::protocol::Action;
use crate::protocol::Memory::{self, Managed, Pinned};
use crate::transfer::{self, BatchedCopy, Fill, PlaneCopy, VolumeCopy};
use crate::{captures, launch, pool};

hooks! {
    cuMemAlloc_v2(out: *mut Address, size: u64)
        => |call| after(|| pool::allocate(call, out, size), || allocated(Memory::Device, *out, size));
    cuMemAllocAsync | cuMemAllocAsync_ptsz(out: *mut Address, size: u64, stream: Handle)
        => |call| after(|| pool::allocate_in_stream(call, out, size), || allocated_by(NO_OWNER, Memory::Device, *out, size));
    cuMemAllocPitch_v2(out: *mut Address, pitch: *mut u64, width: u64, height: u64, element: u32)
        => |call| after(call, || allocated(Memory::Device, *out, height.wrapping_mul(*pitch)));
    cuMemAllocManaged(out: *mut Address, size: u64, flags: u32)
        => |call| after(call, || allocated(Managed, *out, size));
    cuMemAllocHost_v2(out: *mut Address, size: u64)
        => |call| after(call, || allocated(Pinned, *out, size));
    cuMemHostAlloc(out: *mut Address, size: u64, flags: u32)
        => |call| after(call, || allocated(Pinned, *out, size));
    cuMemHostRegister_v2 | cuMemHostRegister(address: Address, size: u64, flags: u32)
        => |call| after(call, || allocated(Pinned, address, size));
    cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz(out: *mut Address, size: u64, pool: Handle, stream: Handle)
        => |call| after(call, || allocated_from(pool, *out, size));
    cuMemMap(address: Address, size: u64, offset: u64, physical: Handle, flags: u64)
        => |call| after(call, || allocated_from(physical, address, size));
    cuIpcOpenMemHandle_v2 | cuIpcOpenMemHandle(out: *mut Address, handle: IpcHandle, flags: u32)
        => |call| after(call, || memory::imported(*out));
    cuMemPoolImportPointer(out: *mut Address, pool: Handle, data: usize)
        => |call| after(call, || memory::imported(*out));
    cuExternalMemoryGetMappedBuffer(out: *mut Address, external: Handle, offset_and_size: *const [u64; 2])
        => |call| after(call, || allocated(Memory::Device, *out, (*offset_and_size)[1]));
    cuModuleGetGlobal_v2 | cuLibraryGetGlobal(out: *mut Address, size: *mut u64, module: Handle, name: usize)
        => |call| after(call, || memory::found_variable(module, Memory::Device, out.as_ref(), size.as_ref()));
    cuLibraryGetManaged(out: *mut Address, size: *mut u64, library: Handle, name: usize)
        => |call| after(call, || memory::found_variable(library, Managed, out.as_ref(), size.as_ref()));
    cuGraphicsResourceGetMappedPointer_v2(out: *mut Address, size: *mut u64, resource: Handle)
        => |call| after(call, || memory::found_variable(resource, Memory::Device, out.as_ref(), size.as_ref()));

    cuGraphAddMemAllocNode(out: usize, graph: Handle, after_nodes: usize, count: usize, node: *const AllocationNode)
        => |call| after(call, || memory::added_allocation_node(&*node));
    cuGraphAddMemFreeNode(out: usize, graph: Handle, after_nodes: usize, count: usize, address: Address)
        => |call| after(call, || memory::added_free_node(address));
    cuGraphAddNode_v2 | cuGraphAddNode_v3(out: usize, graph: Handle, after_nodes: usize, edges: usize, count: usize, node: *const Node)
        => |call| after(|| any_node(call, node), || memory::added_node(node));
    cuGraphAddNode(out: usize, graph: Handle, after_nodes: usize, count: usize, node: *const Node)
        => |call| after(|| any_node(call, node), || memory::added_node(node));

    cuMemCreate(out: *mut Handle, size: u64, properties: *const Properties, flags: u64)
        => |call| after(call, || described(*out, (*properties).memory()));
    cuMemPoolCreate(out: *mut Handle, properties: *const Properties)
        => |call| after(call, || described(*out, (*properties).memory()));
    cuDeviceGetDefaultMemPool | cuDeviceGetMemPool(out: *mut Handle, device: Device)
        => |call| after(call, || described(*out, Memory::Device));
    cuMemGetDefaultMemPool | cuMemGetMemPool(out: *mut Handle, location_type: *const u32, allocation_type: u32)
        => |call| after(call, || described(*out, cuda::memory(allocation_type, *location_type)));
    cuMemImportFromShareableHandle(out: *mut Handle, shared: usize, handle_type: u32)
        => |call| after(call, || described(*out, Memory::Unknown));
    cuMemPoolImportFromShareableHandle(out: *mut Handle, shared: usize, handle_type: u32, flags: u64)
        => |call| after(call, || described(*out, Memory::Unknown));
    cuMulticastCreate(out: *mut Handle, properties: usize)
        => |call| after(call, || described(*out, Memory::Device));

    cuMemFree_v2(address: Address) => |call| pool::free(call, Action::Free, address);
    cuMemFreeHost | cuMemHostUnregister | cuIpcCloseMemHandle(address: Address)
        => |call| free(call, Action::Free, address, 0);
    cuMemUnmap(address: Address, size: u64) => |call| free(call, Action::Unmap, address, size);
    cuMemFreeAsync | cuMemFreeAsync_ptsz(address: Address, stream: Handle)
        => |call| pool::free(call, Action::QueueFree, address);
    cuCtxDestroy_v2 | cuModuleUnload | cuLibraryUnload(owner: Handle) => |call| free_owned(call, &[owner]);
    cuGraphicsUnmapResources | cuGraphicsUnmapResources_ptsz(count: u32, resources: *const Handle, stream: Handle)
        => |call| free_owned(call, list(resources, count as usize));
    cuDevicePrimaryCtxRetain(out: *mut Handle, device: Device)
        => |call| after(call, || owners::retained_primary_context(device, *out));
    cuDevicePrimaryCtxReset_v2 | cuDevicePrimaryCtxReset(device: Device)
        => |call| owners::end_primary_context(call, device, true);
    cuDevicePrimaryCtxRelease_v2 | cuDevicePrimaryCtxRelease(device: Device)
        => |call| owners::end_primary_context(call, device, false);

    cuMemsetD8_v2 | cuMemsetD8_v2_ptds(to: Address, value: u8, size: u64) => |call| transfer::linear(call, &[to], size);
    cuMemsetD8Async | cuMemsetD8Async_ptsz(to: Address, value: u8, size: u64, stream: Handle)
        => |call| transfer::linear(call, &[to], size);
    cuMemcpy | cuMemcpy_ptds(to: Address, from: Address, size: u64) => |call| transfer::linear(call, &[to, from], size);
    cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds(to: Address, from: Address, size: u64) => |call| transfer::linear(call, &[to], size);
    cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds(to: Address, from: Address, size: u64) => |call| transfer::linear(call, &[from], size);
    cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds(to: Address, from: Address, size: u64) => |call| transfer::linear(call, &[to, from], size);
    cuMemcpyAsync | cuMemcpyAsync_ptsz(to: Address, from: Address, size: u64, stream: Handle)
        => |call| transfer::linear(call, &[to, from], size);
    cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz(to: Address, from: Address, size: u64, stream: Handle)
        => |call| transfer::linear(call, &[to, from], size);
    cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz(to: Address, from: Address, size: u64, stream: Handle)
        => |call| transfer::linear(call, &[to, from], size);
    cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz(to: Address, from: Address, size: u64, stream: Handle)
        => |call| transfer::linear(call, &[to, from], size);
    cuMemcpyWithAttributesAsync | cuMemcpyWithAttributesAsync_ptsz(to: Address, from: Address, size: u64, attributes: usize, stream: Handle)
        => |call| transfer::linear(call, &[to, from], size);
    cuMemcpyDtoA_v2 | cuMemcpyDtoA_v2_ptds(array: Handle, offset: u64, from: Address, size: u64) => |call| transfer::linear(call, &[from], size);
    cuMemcpyAtoD_v2 | cuMemcpyAtoD_v2_ptds(to: Address, array: Handle, offset: u64, size: u64) => |call| transfer::linear(call, &[to], size);
    cuMemcpyPeer | cuMemcpyPeer_ptds(to: Address, to_context: Handle, from: Address, from_context: Handle, size: u64)
        => |call| transfer::linear(call, &[to, from], size);
    cuMemcpyPeerAsync | cuMemcpyPeerAsync_ptsz(to: Address, to_context: Handle, from: Address, from_context: Handle, size: u64, stream: Handle)
        => |call| transfer::linear(call, &[to, from], size);
    // The second version has no `failed`, and ignores the last argument.
    cuMemcpyBatchAsync_v2 | cuMemcpyBatchAsync_v2_ptsz | cuMemcpyBatchAsync | cuMemcpyBatchAsync_ptsz(
        to: *const Address, from: *const Address, sizes: *const u64, count: usize,
        attributes: usize, indices: usize, attribute_count: usize, failed: usize, stream: Handle,
    ) => |call| transfer::batch(call, [list(to, count), list(from, count)], list(sizes, count));
    cuMemsetD16_v2 | cuMemsetD16_v2_ptds(to: Address, value: u16, count: u64) => |call| transfer::linear(call, &[to], count.saturating_mul(2));
    cuMemsetD16Async | cuMemsetD16Async_ptsz(to: Address, value: u16, count: u64, stream: Handle)
        => |call| transfer::linear(call, &[to], count.saturating_mul(2));
    cuMemsetD32_v2 | cuMemsetD32_v2_ptds(to: Address, value: u32, count: u64) => |call| transfer::linear(call, &[to], count.saturating_mul(4));
    cuMemsetD32Async | cuMemsetD32Async_ptsz(to: Address, value: u32, count: u64, stream: Handle)
        => |call| transfer::linear(call, &[to], count.saturating_mul(4));
    cuMemsetD2D8_v2 | cuMemsetD2D8_v2_ptds(to: Address, pitch: u64, value: u8, width: u64, height: u64)
        => |call| transfer::rows(call, to, pitch, [1, width, height]);
    cuMemsetD2D8Async | cuMemsetD2D8Async_ptsz(to: Address, pitch: u64, value: u8, width: u64, height: u64, stream: Handle)
        => |call| transfer::rows(call, to, pitch, [1, width, height]);
    cuMemsetD2D16_v2 | cuMemsetD2D16_v2_ptds(to: Address, pitch: u64, value: u16, width: u64, height: u64)
        => |call| transfer::rows(call, to, pitch, [2, width, height]);
    cuMemsetD2D16Async | cuMemsetD2D16Async_ptsz(to: Address, pitch: u64, value: u16, width: u64, height: u64, stream: Handle)
        => |call| transfer::rows(call, to, pitch, [2, width, height]);
    cuMemsetD2D32_v2 | cuMemsetD2D32_v2_ptds(to: Address, pitch: u64, value: u32, width: u64, height: u64)
        => |call| transfer::rows(call, to, pitch, [4, width, height]);
    cuMemsetD2D32Async | cuMemsetD2D32Async_ptsz(to: Address, pitch: u64, value: u32, width: u64, height: u64, stream: Handle)
        => |call| transfer::rows(call, to, pitch, [4, width, height]);
    cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds(copy: *const PlaneCopy) => |call| transfer::planes(call, copy.as_ref());
    cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds(copy: *const PlaneCopy) => |call| transfer::planes(call, copy.as_ref());
    cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz(copy: *const PlaneCopy, stream: Handle)
        => |call| transfer::planes(call, copy.as_ref());
    cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds(copy: *const VolumeCopy) => |call| transfer::volumes(call, copy.as_ref());
    cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz(copy: *const VolumeCopy, stream: Handle)
        => |call| transfer::volumes(call, copy.as_ref());
    cuMemcpy3DPeer | cuMemcpy3DPeer_ptds(copy: *const VolumeCopy) => |call| transfer::volumes(call, copy.as_ref());
    cuMemcpy3DPeerAsync | cuMemcpy3DPeerAsync_ptsz(copy: *const VolumeCopy, stream: Handle)
        => |call| transfer::volumes(call, copy.as_ref());
    // The second version has no `failed`, and ignores the last argument.
    cuMemcpy3DBatchAsync_v2 | cuMemcpy3DBatchAsync_v2_ptsz | cuMemcpy3DBatchAsync | cuMemcpy3DBatchAsync_ptsz(
        count: usize, copies: *const BatchedCopy, failed: usize, flags: u64, stream: Handle,
    ) => |call| transfer::batched_volumes(call, list(copies, count));
    cuMemcpy3DWithAttributesAsync | cuMemcpy3DWithAttributesAsync_ptsz(copy: *const BatchedCopy, flags: u64, stream: Handle)
        => |call| transfer::batched_volumes(call, list(copy, 1));
    cuGraphAddMemcpyNode(out: usize, graph: Handle, after_nodes: usize, count: usize, copy: *const VolumeCopy, context: Handle)
        => |call| transfer::volumes(call, copy.as_ref());
    cuGraphMemcpyNodeSetParams(handle: Handle, copy: *const VolumeCopy) => |call| transfer::volumes(call, copy.as_ref());
    cuGraphExecMemcpyNodeSetParams(graph: Handle, handle: Handle, copy: *const VolumeCopy, context: Handle)
        => |call| transfer::volumes(call, copy.as_ref());
    cuGraphAddMemsetNode(out: usize, graph: Handle, after_nodes: usize, count: usize, fill: *const Fill, context: Handle)
        => |call| transfer::fill(call, fill.as_ref());
    cuGraphMemsetNodeSetParams(handle: Handle, fill: *const Fill) => |call| transfer::fill(call, fill.as_ref());
    cuGraphExecMemsetNodeSetParams(graph: Handle, handle: Handle, fill: *const Fill, context: Handle)
        => |call| transfer::fill(call, fill.as_ref());

    // These only notice faults.
    cuCtxSynchronize_v2 | cuCtxSynchronize(context: Handle) => |call| call();
    cuEventSynchronize | cuEventQuery(event: Handle) => |call| call();
    cuStreamSynchronize | cuStreamSynchronize_ptsz(stream: Handle) => |call| call();
    cuStreamQuery | cuStreamQuery_ptsz(stream: Handle) => |call| call();

    cuLaunchKernel | cuLaunchKernel_ptsz(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        dynamic_shared: u32, stream: Handle, each: *const *const u8, extra: *const usize,
    ) => |call| {
        let config = LaunchConfig { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], dynamic_shared, stream };
        launch::kernel(call, function, Some(&config), Arguments { each, extra })
    };
    cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        dynamic_shared: u32, stream: Handle, each: *const *const u8,
    ) => |call| {
        let config = LaunchConfig { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], dynamic_shared, stream };
        launch::kernel(call, function, Some(&config), Arguments { each, extra: std::ptr::null() })
    };
    cuLaunchKernelEx | cuLaunchKernelEx_ptsz(config: *const LaunchConfig, function: Handle, each: *const *const u8, extra: *const usize)
        => |call| launch::kernel(call, function, config.as_ref(), Arguments { each, extra });
    cuGraphLaunch | cuGraphLaunch_ptsz(graph: Handle, stream: Handle) => |call| launch::graph(call, stream);
    cuGraphAddKernelNode_v2 | cuGraphAddKernelNode(out: usize, graph: Handle, after_nodes: usize, count: usize, node: *const KernelNode)
        => |call| launch::kernel_node(call, node);
    cuGraphKernelNodeSetParams_v2 | cuGraphKernelNodeSetParams(handle: Handle, node: *const KernelNode)
        => |call| launch::kernel_node(call, node);
    cuGraphExecKernelNodeSetParams_v2 | cuGraphExecKernelNodeSetParams(graph: Handle, handle: Handle, node: *const KernelNode)
        => |call| launch::kernel_node(call, node);
    cuGraphNodeSetParams_v2 | cuGraphNodeSetParams(handle: Handle, node: *const Node) => |call| any_node(call, node);
    cuGraphExecNodeSetParams(graph: Handle, handle: Handle, node: *const Node) => |call| any_node(call, node);
    cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz(stream: Handle, mode: u32)
        => |call| captures::begin(call, stream);
    cuStreamBeginCaptureToGraph | cuStreamBeginCaptureToGraph_ptsz(stream: Handle, graph: Handle, after_nodes: usize, edges: usize, count: usize, mode: u32)
        => |call| captures::begin(call, stream);
    cuStreamEndCapture | cuStreamEndCapture_ptsz(stream: Handle, graph: *mut Handle)
        => |call| captures::end(call, stream, graph);
    cuGraphInstantiate_v2 | cuGraphInstantiate(out: *mut Handle, graph: Handle, node: usize, log: usize, size: usize)
        => |call| after(call, || captures::share(graph, *out));
    cuGraphInstantiateWithFlags | cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz(out: *mut Handle, graph: Handle, options: u64)
        => |call| after(call, || captures::share(graph, *out));
    cuGraphClone(out: *mut Handle, graph: Handle) => |call| after(call, || captures::share(graph, *out));
    // The second version has no `result`.
    cuGraphExecUpdate_v2 | cuGraphExecUpdate(executable: Handle, graph: Handle, error: usize, result: usize)
        => |call| after(call, || captures::share(graph, executable));
    cuGraphAddChildGraphNode(out: usize, graph: Handle, after_nodes: usize, count: usize, child: Handle)
        => |call| after(call, || captures::share(child, graph));
    cuGraphExecChildGraphNodeSetParams(executable: Handle, handle: Handle, child: Handle)
        => |call| after(call, || captures::share(child, executable));
    cuGraphDestroy | cuGraphExecDestroy(holder: Handle) => |call| captures::destroy(call, holder);

    cuStreamCreate(out: *mut Handle, flags: u32) => |call| after(call, pool::created_stream);
    cuStreamCreateWithPriority(out: *mut Handle, flags: u32, priority: i32) => |call| after(call, pool::created_stream);
    cuMemGetInfo_v2(available: *mut u64, total: *mut u64) => |call| {
        pool::shrink();
        call()
    };

    // The first version has no `found`, and ignores what is passed in its register.
    cuGetProcAddress_v2 | cuGetProcAddress(name: *const c_char, out: *mut usize, version: i32, flags: u64, found: usize)
        => |call| after(call, || substitute(CStr::from_ptr(name), version, &mut *out));
}

/// Runs `record` if the call succeeds.
fn after(call: impl FnOnce() -> Status, record: impl FnOnce()) -> Status {
    let status = call();
    if status == SUCCESS {
        record();
    }
    status
}

/// For a call that adds a node of any kind to a graph, or changes one.
///
/// # Safety
/// `node` must be null, or point to a whole `CUgraphNodeParams`.
unsafe fn any_node(call: impl FnOnce() -> Status, node: *const Node) -> Status {
    // SAFETY: the caller's promise.
    unsafe { launch::any_node(|| transfer::any_node(call, node), node) }
}

/// # Safety
/// `first` must be null, or point to that many items.
unsafe fn list<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

fn substitute(name: &CStr, cuda_version: i32, function: &mut usize) {
    if *function != 0
        && let Some(hook) = hook::find(HOOKS, name, cuda_version)
    {
        *function = hook.wrap(*function);
    }
}
