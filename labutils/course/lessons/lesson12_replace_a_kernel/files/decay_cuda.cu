// The CUDA extension `decay_cuda`. A project's setup.py would build it with CUDAExtension.
// x, h and their gradients have the axes (batch, tokens, channels). rate has the axis (channels).

// Each thread takes one channel of one sequence.
// T is the type of x, and Wide is the type of rate.
template <typename T, typename Wide>
__global__ void forward_kernel(
    const T* x, const Wide* rate, T* h,
    long tokens, long channels) {
  long b = blockIdx.x;
  long c = blockIdx.y * blockDim.x + threadIdx.x;
  if (c >= channels) return;
  Wide state = 0;
  for (long t = 0; t < tokens; t++) {
    long at = (b * tokens + t) * channels + c;
    state = rate[c] * state + Wide(x[at]);
    h[at] = T(state);
  }
}

template <typename T, typename Wide>
__global__ void backward_kernel(
    const T* grad_h, const T* h, const Wide* rate,
    T* grad_x, Wide* grad_rate, long tokens, long channels) {
  long b = blockIdx.x;
  long c = blockIdx.y * blockDim.x + threadIdx.x;
  if (c >= channels) return;
  Wide state = 0, total = 0;
  for (long t = tokens - 1; t >= 0; t--) {
    long at = (b * tokens + t) * channels + c;
    state = rate[c] * state + Wide(grad_h[at]);
    grad_x[at] = T(state);
    if (t > 0) total += state * Wide(h[at - channels]);
  }
  grad_rate[b * channels + c] = total;
}  // The host then adds up grad_rate over the batch.

// The host's functions.
#include <ATen/OpMathType.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/extension.h>

constexpr int THREADS = 128;

dim3 make_grid(const at::Tensor& x) { return dim3(x.size(0), (x.size(2) + THREADS - 1) / THREADS); }

at::Tensor forward(at::Tensor x, at::Tensor rate) {
  c10::cuda::CUDAGuard guard(x.device());
  x = x.contiguous();
  rate = rate.contiguous();
  at::Tensor h = at::empty(x.sizes(), x.options());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "forward", [&] {
    using Wide = at::opmath_type<scalar_t>;
    forward_kernel<<<make_grid(x), THREADS, 0, c10::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), rate.data_ptr<Wide>(), h.data_ptr<scalar_t>(), x.size(1),
        x.size(2));
  });
  return h;
}

std::tuple<at::Tensor, at::Tensor> backward(at::Tensor grad_h, at::Tensor h, at::Tensor rate) {
  c10::cuda::CUDAGuard guard(h.device());
  grad_h = grad_h.contiguous();
  h = h.contiguous();
  rate = rate.contiguous();
  at::Tensor grad_x = at::empty(h.sizes(), h.options());
  at::Tensor grad_rate = at::empty({h.size(0), h.size(2)}, rate.options());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, h.scalar_type(), "backward", [&] {
    using Wide = at::opmath_type<scalar_t>;
    backward_kernel<<<make_grid(h), THREADS, 0, c10::cuda::getCurrentCUDAStream()>>>(
        grad_h.data_ptr<scalar_t>(), h.data_ptr<scalar_t>(), rate.data_ptr<Wide>(),
        grad_x.data_ptr<scalar_t>(), grad_rate.data_ptr<Wide>(), h.size(1), h.size(2));
  });
  return {grad_x, grad_rate.sum(0)};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("forward", &forward);
  m.def("backward", &backward);
}
