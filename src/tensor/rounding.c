#include "base/text.h"
#include "tensor/dtype.h"

static bool is_one_of(const char *target, const char *names) {
    g_autofree char *pattern = g_strdup_printf("(^|\\.)_*(%s)_*(\\.|$)", names);
    return g_regex_match_simple(pattern, target, 0, 0);
}

GnawRounding gnaw_gpu_rounding(const char *target, const GnawDtype *dtype, const GnawGpuFlags *flags) {
    bool matmul = is_one_of(target, "(add|addb|baddb|b|grouped_|scaled_)?mm|(i|r|chain_)?matmul"
                                    "|addmm_activation|(bi)?linear|einsum|tensordot|inner|multi_dot|cdist"
                                    "|\\w*attention\\w*");
    bool convolution = is_one_of(target, "conv(_transpose)?[123]d|\\w*convolution\\w*");
    bool rnn = is_one_of(target, "lstm|gru|rnn_tanh|rnn_relu|cudnn_rnn\\w*");
    bool tf32 = (matmul && flags->matmul_tf32) || (convolution && flags->convolution_tf32) ||
                (rnn && flags->rnn_tf32);
    /* TF32 has the same 10 mantissa bits as float16. */
    if (g_str_equal(dtype->name, "float32") || g_str_equal(dtype->name, "complex64"))
        return (GnawRounding){tf32 ? gnaw_dtype_find("float16") : NULL, 1};
    /* Error grows with the square root of the number of roundings. The factors allow for a sum that is split
     * into 16 parts (reduction), or that has 16,384 terms (accumulation). */
    bool half = g_str_equal(dtype->name, "float16");
    if (matmul && half && flags->float16_accumulation)
        return (GnawRounding){NULL, 8};
    bool reduced =
        half ? flags->float16_reduction : g_str_equal(dtype->name, "bfloat16") && flags->bfloat16_reduction;
    return (GnawRounding){NULL, matmul && reduced ? 2 : 1};
}

bool gnaw_is_continuous(const char *target) {
    const GRegex *pattern = gnaw_text_pattern(
        "^((torch|_?operator)(\\.(_C\\._nn|nn\\.functional|ops\\.aten))?)?\\.(i?(add|sub|mul|truediv)|neg|"
        "abs|square|"
        "matmul|b?mm|addmm|linear|einsum|conv[123]d|convolution|scaled_dot_product_attention|embedding|"
        "relu|gelu|silu|sigmoid|tanh|sin|cos|exp|erf|pow|r?sqrt|(log_)?softmax|(layer|batch|group|rms)_norm|"
        "sum|mean|dropout|(adaptive_)?(avg|max)_pool[123]d|to|float|clone|contiguous|detach|view|reshape|"
        "flatten|(un)?squeeze|expand|t|transpose|permute|split|chunk|cat|stack|getitem|size)_?(\\.\\w+)?$");
    return g_regex_match(pattern, target, 0, NULL);
}
