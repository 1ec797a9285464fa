#include "runtime/compat/cuda/runtime/graphs.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <span>

#include "runtime/compat/cuda/runtime/handles.h"
#include "runtime/compat/cuda/runtime/kernels.h"
#include "runtime/compat/cuda/runtime/transfers.h"

namespace sarek::cuda {
namespace {

// As in CUDA, one thread at a time uses a graph and its nodes.
struct Node {
  static constexpr const char* kName = "node of a graph";

  const void* graph;
  size_t index;
  Operation operation;
  std::vector<size_t> followers = {};
};
using Nodes = Handles<Node, cudaGraphNode_t>;

struct Graph {
  static constexpr const char* kName = "graph";

  Graph() = default;
  ~Graph() {
    for (cudaGraphNode_t node : nodes) Nodes::remove(node);
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  cudaGraphNode_t add(Operation operation) {
    return nodes.emplace_back(
        Nodes::add(std::make_shared<Node>(Node{this, nodes.size(), std::move(operation)})));
  }

  std::shared_ptr<Node> own_node(cudaGraphNode_t handle) const {
    std::shared_ptr<Node> node = Nodes::find(handle);
    if (node->graph != this) fail(cudaErrorInvalidValue, "the node belongs to another graph");
    return node;
  }

  // As they were added, as far as the edges allow.
  std::vector<std::shared_ptr<Node>> sorted() const {
    std::vector<size_t> waits_for(nodes.size());
    for (cudaGraphNode_t node : nodes) {
      for (const size_t follower : Nodes::find(node)->followers) ++waits_for[follower];
    }
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t index = 0; index < nodes.size(); ++index) {
      if (waits_for[index] == 0) ready.push(index);
    }
    std::vector<std::shared_ptr<Node>> order;
    while (!ready.empty()) {
      order.push_back(Nodes::find(nodes[ready.top()]));
      ready.pop();
      for (const size_t follower : order.back()->followers) {
        if (--waits_for[follower] == 0) ready.push(follower);
      }
    }
    if (order.size() != nodes.size()) fail(cudaErrorInvalidValue, "the graph has a cycle");
    return order;
  }

  std::vector<cudaGraphNode_t> nodes;
};
using Graphs = Handles<Graph, cudaGraph_t>;

Operation one_after_another(std::vector<Operation> parts) {
  const bool is_recordable = std::ranges::all_of(parts, &Operation::is_recordable);
  return {[all = std::move(parts)](Queue& queue) {
            for (const Operation& part : all) part.run(queue);
          },
          is_recordable};
}

std::vector<Operation> operations_of(const std::vector<std::shared_ptr<Node>>& nodes) {
  std::vector<Operation> operations(nodes.size());
  std::ranges::transform(nodes, operations.begin(), &Node::operation);
  return operations;
}

// Each stretch of launches, fills and copies becomes one submission.
std::vector<Operation> as_submissions(const Device& device, std::span<const Operation> rest) {
  std::vector<Operation> stages;
  Queue recorded(device);
  while (!rest.empty()) {
    const size_t count = std::ranges::find(rest, false, &Operation::is_recordable) - rest.begin();
    if (count == 0) {
      stages.push_back(rest.front());
    } else {
      SubmissionBuilder builder(device);
      builder.capture(recorded, [&] {
        for (const Operation& operation : rest.first(count)) operation.run(recorded);
      });
      const Operation singly = one_after_another({rest.begin(), rest.begin() + count});
      // A submit waits for the host calls before it.
      const auto run = [submission = builder.finish(), singly](Queue& queue) {
        pending_host_functions != 0 ? singly.run(queue) : queue.submit(RunGuard(submission));
      };
      stages.push_back({run, false});
    }
    rest = rest.subspan(std::max<size_t>(count, 1));
  }
  return stages;
}

class ExecutableGraph {
 public:
  static constexpr const char* kName = "executable graph";

  explicit ExecutableGraph(const Graph& graph)
      : nodes_(graph.sorted()), operations_(operations_of(nodes_)) {
    stages_ = as_submissions(context.device, operations_);
  }

  void set(const std::shared_ptr<Node>& node, Operation operation) {
    const auto found = std::ranges::find(nodes_, node);
    if (found == nodes_.end())
      fail(cudaErrorInvalidValue, "the graph was instantiated without that node");
    operations_[found - nodes_.begin()] = std::move(operation);
    note_change();
  }

  void update(const Graph& graph) {
    const std::vector<std::shared_ptr<Node>> nodes = graph.sorted();
    if (nodes.size() != nodes_.size())
      fail(cudaErrorGraphExecUpdateFailure, "it has ", nodes_.size(), " nodes, and not ",
           nodes.size());
    operations_ = operations_of(nodes);
    note_change();
  }

  void launch(Stream& stream) {
    if (&stream.context != &context)
      fail(cudaErrorInvalidValue, "the graph was instantiated on another device");
    if (stream.is_captured()) return stream.add(one_after_another(operations_));
    // A graph that changes before each launch is not worth recording.
    if (!stages_ && ++launches_since_change_ > 2)
      stages_ = as_submissions(context.device, operations_);
    stream.with_queue([&](Queue& queue) {
      for (const Operation& stage : stages_ ? *stages_ : operations_) stage.run(queue);
    });
  }

  Context& context = Context::current();

 private:
  void note_change() {
    stages_.reset();
    launches_since_change_ = 0;
  }

  const std::vector<std::shared_ptr<Node>> nodes_;  // They only name the operations.
  std::vector<Operation> operations_;
  std::optional<std::vector<Operation>> stages_;
  int launches_since_change_ = 0;
};
using ExecutableGraphs = Handles<ExecutableGraph, cudaGraphExec_t>;

void add_node(cudaGraphNode_t* node, cudaGraph_t handle, const cudaGraphNode_t* before,
              size_t count, Operation operation) {
  const std::shared_ptr<Graph> graph = Graphs::find(handle);
  std::vector<std::shared_ptr<Node>> earlier(count);
  for (size_t i = 0; i < count; ++i) earlier[i] = graph->own_node((&given(before))[i]);
  cudaGraphNode_t& made = given(node);
  for (const std::shared_ptr<Node>& other : earlier)
    other->followers.push_back(graph->nodes.size());
  made = graph->add(std::move(operation));
}

cudaGraph_t make_chain(std::vector<Operation> operations) {
  const auto graph = std::make_shared<Graph>();
  for (Operation& operation : operations) {
    if (!graph->nodes.empty())
      Nodes::find(graph->nodes.back())->followers.push_back(graph->nodes.size());
    graph->add(std::move(operation));
  }
  return Graphs::add(graph);
}

std::vector<Operation> end_capture(Stream& stream) {
  const std::lock_guard lock(table_mutex());
  const std::shared_ptr<Capture> capture = stream.capture();
  if (!capture) fail(cudaErrorIllegalState, "the stream is not being captured");
  if (capture->streams.front() != &stream)
    fail(cudaErrorStreamCaptureUnmatched, "the stream has only joined the capture");
  for (Stream* member : std::exchange(capture->streams, {})) {
    if (member->capture() == capture) member->set_capture(nullptr);
  }
  if (!capture->is_valid) fail(cudaErrorStreamCaptureInvalidated, "a call could not be captured");
  return std::move(capture->operations);
}

}  // namespace

void Capture::add(Operation operation) {
  if (!is_valid) fail(cudaErrorStreamCaptureInvalidated, "a call could not be captured");
  operations.push_back(std::move(operation));
}

void Capture::invalidate(cudaError_t code, const char* cause) {
  is_valid = false;
  fail(code, cause);
}

void join_capture(Stream& stream, const std::shared_ptr<Capture>& capture) {
  if (stream.capture() == capture) return;
  if (capture->streams.empty()) fail(cudaErrorCapturedEvent, "its capture has ended");
  if (stream.capture())
    capture->invalidate(cudaErrorStreamCaptureMerge, "the stream is in another capture");
  if (&stream == &stream.context.legacy_stream() ||
      &stream.context != &capture->streams.front()->context)
    capture->invalidate(cudaErrorStreamCaptureUnsupported,
                        "neither the legacy stream nor another device can join a capture");
  capture->streams.push_back(&stream);
  stream.set_capture(capture);
}

extern "C" {

// The modes differ in which unsafe calls they forbid, and none is unsafe here.
cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode /*mode*/) {
  return serve([&] {
    Stream& stream = Context::find_stream(handle);
    if (&stream == &stream.context.legacy_stream())
      fail(cudaErrorStreamCaptureUnsupported, "the legacy stream cannot be captured");
    const std::lock_guard lock(table_mutex());
    if (stream.capture()) fail(cudaErrorIllegalState, "the stream is being captured already");
    stream.set_capture(std::make_shared<Capture>(Capture{{&stream}}));
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return serve([&] {
    given(graph) = nullptr;
    *graph = make_chain(end_capture(Context::find_stream(stream)));
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return serve([&] {
    const Stream& stream = Context::find_stream(handle);
    const std::lock_guard lock(table_mutex());
    given(status) = !stream.capture()            ? cudaStreamCaptureStatusNone
                    : stream.capture()->is_valid ? cudaStreamCaptureStatusActive
                                                 : cudaStreamCaptureStatusInvalidated;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  static thread_local cudaStreamCaptureMode own = cudaStreamCaptureModeGlobal;
  return serve([&] { std::swap(own, given(mode)); });
}

// Instantiation has done all that could be done early.
cudaError_t cudaGraphUpload(cudaGraphExec_t graph, cudaStream_t stream) {
  return serve([&] {
    ExecutableGraphs::find(graph);
    Context::find_stream(stream);
  });
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return serve([&] {
    check_flags(flags, 0);
    given(graph) = make_chain({});
  });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  return serve([&] { given(clone) = make_chain(operations_of(Graphs::find(graph)->sorted())); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return serve([&] { Graphs::destroy(graph); });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return serve([&] {
    std::vector<cudaGraphNode_t> all = Graphs::find(graph)->nodes;
    const size_t room = std::exchange(given(count), all.size());
    if (nodes == nullptr) return;
    *count = std::min(room, all.size());
    all.resize(room);
    std::ranges::copy(all, nodes);
  });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                  const cudaGraphNode_t* before, size_t count) {
  return serve([&] { add_node(node, graph, before, count, one_after_another({})); });
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* before, size_t count,
                                   const cudaKernelNodeParams* launch) {
  return serve([&] {
    add_node(node, graph, before, count, make_launch(Context::current(), given(launch)));
  });
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* before, size_t count,
                                   const cudaMemcpy3DParms* copy) {
  return serve(
      [&] { add_node(node, graph, before, count, make_copy(Context::current(), given(copy))); });
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* before, size_t count, void* to,
                                     const void* from, size_t bytes, cudaMemcpyKind kind) {
  return serve([&] {
    add_node(node, graph, before, count,
             make_copy(Context::current(), copy_of_rows(to, bytes, from, bytes, bytes, 1, kind)));
  });
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* before, size_t count,
                                   const cudaMemsetParams* set) {
  return serve(
      [&] { add_node(node, graph, before, count, make_set(Context::current(), given(set))); });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                 const cudaGraphNode_t* before, size_t count,
                                 const cudaHostNodeParams* host) {
  return serve([&] {
    add_node(node, graph, before, count,
             make_host_call(Context::current(), given(host).fn, given(host).userData));
  });
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                       const cudaGraphNode_t* before, size_t count,
                                       cudaGraph_t child) {
  return serve([&] {
    add_node(node, graph, before, count,
             one_after_another(operations_of(Graphs::find(child)->sorted())));
  });
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t handle, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, size_t count) {
  return serve([&] {
    const std::shared_ptr<Graph> graph = Graphs::find(handle);
    for (size_t i = 0; i < count; ++i)
      graph->own_node((&given(from))[i])
          ->followers.push_back(graph->own_node((&given(to))[i])->index);
  });
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* launch) {
  return serve(
      [&] { Nodes::find(node)->operation = make_launch(Context::current(), given(launch)); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return serve([&] {
    check_flags(flags, 0);
    given(executable) =
        ExecutableGraphs::add(std::make_shared<ExecutableGraph>(*Graphs::find(graph)));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t handle, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* launch) {
  return serve([&] {
    const std::shared_ptr<ExecutableGraph> executable = ExecutableGraphs::find(handle);
    executable->set(Nodes::find(node), make_launch(executable->context, given(launch)));
  });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* result) {
  const cudaError_t code =
      serve([&] { ExecutableGraphs::find(executable)->update(*Graphs::find(graph)); });
  if (result == nullptr) return code;
  *result = {code == cudaSuccess                       ? cudaGraphExecUpdateSuccess
             : code == cudaErrorGraphExecUpdateFailure ? cudaGraphExecUpdateErrorTopologyChanged
                                                       : cudaGraphExecUpdateError,
             nullptr, nullptr};
  return code;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return serve([&] { ExecutableGraphs::find(executable)->launch(Context::find_stream(stream)); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return serve([&] { ExecutableGraphs::destroy(executable); });
}

}  // extern "C"
}  // namespace sarek::cuda
