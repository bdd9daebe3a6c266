/* GPUs, control groups, and folders that other machines share. */
#include "support.h"

#include "base/file.h"
#include "oracle/cgroup.h"
#include "oracle/gpus.h"
#include "search/journal.h"
#include "search/verdict.h"
#include "session/lock.h"
#include "tensor/dtype.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint64_t GIB = UINT64_C(1) << 30;

/* All of this file runs as on a Lustre mount without locks. */

int flock(G_GNUC_UNUSED int fd, G_GNUC_UNUSED int operation) {
    errno = ENOSYS;
    return -1;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fcntl64(int fd, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    errno = ENOLCK;
    return command == F_SETLK || command == F_SETLKW || command == F_GETLK
               ? -1
               : (int)syscall(SYS_fcntl, fd, command, argument);
}

static void put(const char *root, const char *name, const char *text) {
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_assert_true(gnaw_file_make_folder(folder, NULL) && gnaw_file_write_text(path, text, NULL));
}

static void a_slurm_job_is_bounded_by_a_group_above_its_own(void) {
    const char *root = test_folder();
    put(root, "proc/self/cgroup", "0::/slurm/job_7/step_0/task_0\n");
    put(root, "sys/fs/cgroup/slurm/job_7/step_0/task_0/memory.max", "max\n");
    put(root, "sys/fs/cgroup/slurm/job_7/step_0/cpu.max", "250000 100000\n");
    put(root, "sys/fs/cgroup/slurm/job_7/cpu.max", "max 100000\n");
    put(root, "sys/fs/cgroup/slurm/job_7/memory.max", "8000\n");
    put(root, "sys/fs/cgroup/slurm/job_7/memory.current", "5000\n");
    put(root, "sys/fs/cgroup/slurm/job_7/memory.stat", "anon 1500\ninactive_file 3000\nactive_file 500\n");
    GnawCgroupLimits limits = gnaw_cgroup_limits(root);
    g_assert_cmpuint(limits.memory, ==, 6500);
    g_assert_cmpuint(limits.cores, ==, 3);
}

static void the_first_version_of_cgroups_counts_too(void) {
    const char *root = test_folder();
    g_assert_cmpuint(gnaw_cgroup_limits(root).memory, ==, UINT64_MAX);
    put(root, "proc/self/cgroup", "5:memory:/slurm/job_7\n3:cpu,cpuacct:/slurm/job_7\n");
    put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put(root, "sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes", "8000\n");
    put(root, "sys/fs/cgroup/memory/slurm/job_7/memory.usage_in_bytes", "1000\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/slurm/job_7/cpu.cfs_quota_us", "200000\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/slurm/job_7/cpu.cfs_period_us", "100000\n");
    GnawCgroupLimits limits = gnaw_cgroup_limits(root);
    g_assert_cmpuint(limits.memory, ==, 7000);
    g_assert_cmpuint(limits.cores, ==, 2);
}

static void a_folder_is_held_and_its_journal_written_without_locks(void) {
    const char *folder = test_folder();
    g_autofree char *path = g_build_filename(folder, "journal.sqlite", NULL);
    g_autoptr(GError) error = NULL;
    GnawLock *lock = gnaw_lock_take(folder, "out", &error);
    g_autoptr(GnawJournal) journal = gnaw_journal_open(path, &error);
    g_assert_no_error(error);
    g_assert_null(gnaw_lock_take(folder, "out", &error));
    test_expect_bad_input(&error, "another gnaw is working in out");
    gnaw_lock_free(lock);
    gnaw_lock_free(gnaw_lock_take(folder, "out", &error));
}

static void a_holder_on_another_machine_counts_only_while_it_lives(void) {
    const char *folder = test_folder();
    g_autofree char *path = g_build_filename(folder, GNAW_LOCK_FILE, NULL);
    g_autoptr(GError) error = NULL;
    GnawLock *lock = gnaw_lock_take(folder, "out", &error);
    g_assert_true(g_file_set_contents_full(path, "elsewhere 1\n", -1, G_FILE_SET_CONTENTS_NONE, 0666, NULL));
    g_assert_null(gnaw_lock_take(folder, "out", &error));
    test_expect_bad_input(&error, "another gnaw is working in out");
    gnaw_lock_free(lock);
    put(folder, GNAW_LOCK_FILE, "elsewhere 1\n");
    lock = gnaw_lock_take(folder, "out", &error);
    g_assert_no_error(error);
    gnaw_lock_free(lock);
}

static GnawGpus three_gpus(void) {
    return (GnawGpus){3, {{"A", 10 * GIB, 0}, {"A", 4 * GIB, 0}, {"B", 80 * GIB, 0}}};
}

static void jobs_are_counted_from_free_memory(void) {
    GnawGpus gpus = three_gpus();
    g_assert_cmpuint(gnaw_gpus_count_room(&gpus, (GnawGpuNeed){1, GIB}), ==, 2 + 1);
    g_assert_cmpuint(gnaw_gpus_count_room(&gpus, (GnawGpuNeed){1, 9 * GIB}), ==, 1);
    g_assert_cmpuint(gnaw_gpus_count_room(&gpus, (GnawGpuNeed){1 | 4, GIB}), ==, 2);
}

static void jobs_are_spread_over_gpus_of_one_model(void) {
    GnawGpus gpus = three_gpus();
    GnawGpuNeed need = {2, GIB};
    GnawGpuPlace places[] = {gnaw_gpus_take(&gpus, need, 3), gnaw_gpus_take(&gpus, need, 3),
                             gnaw_gpus_take(&gpus, need, 3)};
    g_assert_cmpuint(gpus.gpus[0].n_jobs, ==, 2);
    g_assert_cmpuint(gpus.gpus[1].n_jobs, ==, 1);
    g_assert_cmpint(places[0].order[1], ==, 0);
    g_assert_cmpint(places[0].order[0], ==, 1);
    g_assert_cmpuint(places[0].share + places[1].share, <=, 10 * GIB);
    g_assert_cmpuint(places[2].share, ==, 4 * GIB);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        gnaw_gpus_give_back(&gpus, places[i].taken);
    g_assert_cmpuint(gnaw_gpus_take(&gpus, need, 1).share, ==, 10 * GIB);
}

static void out_of_memory_is_known_by_any_of_its_messages(void) {
    static const char *const messages[] = {
        "OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
        "AcceleratorError: CUDA error: out of memory",
        "RuntimeError: Triton Error [CUDA]: out of memory",
        "RuntimeError: CUDA driver error: out of memory",
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
        "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "a worker ended with exit status 1:\nTraceback\nMemoryError",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(messages); i++)
        g_assert_true(gnaw_is_out_of_memory(messages[i]));
    g_assert_false(
        gnaw_is_out_of_memory("RuntimeError: CUDA error: an illegal memory access was encountered"));
    g_assert_false(gnaw_is_out_of_memory(
        "RuntimeError: No valid triton configs. OutOfMemoryError: out of resource: triton_tem_0"));
}

static void only_matrix_ops_round_more_on_a_gpu(void) {
    const GnawDtype *single = gnaw_dtype_find("float32"), *brain = gnaw_dtype_find("bfloat16");
    GnawGpuFlags defaults = {.convolution_tf32 = true, .bfloat16_reduction = true},
                 high = {.matmul_tf32 = true};
    static const char *const products[] = {
        "operator.matmul", ".bmm",
        ".addmm_",         "torch.nn.functional.linear",
        "aten.mm.default", "torch.nn.functional.scaled_dot_product_attention"};
    for (size_t i = 0; i < G_N_ELEMENTS(products); i++) {
        g_assert_nonnull(gnaw_gpu_rounding(products[i], single, &high).operands);
        g_assert_null(gnaw_gpu_rounding(products[i], single, &defaults).operands);
        g_assert_cmpfloat(gnaw_gpu_rounding(products[i], brain, &defaults).times, ==, 2);
        g_assert_cmpfloat(gnaw_gpu_rounding(products[i], brain, &high).times, ==, 1);
    }
    g_assert_nonnull(gnaw_gpu_rounding("torch.conv2d", single, &defaults).operands);
    g_assert_null(gnaw_gpu_rounding("operator.mul", single, &high).operands);
    g_assert_null(gnaw_gpu_rounding("torch.cummax", single, &high).operands);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cgroup/slurm", a_slurm_job_is_bounded_by_a_group_above_its_own);
    g_test_add_func("/cgroup/version-1", the_first_version_of_cgroups_counts_too);
    g_test_add_func("/lock/no-locks", a_folder_is_held_and_its_journal_written_without_locks);
    g_test_add_func("/lock/another-machine", a_holder_on_another_machine_counts_only_while_it_lives);
    g_test_add_func("/gpus/room", jobs_are_counted_from_free_memory);
    g_test_add_func("/gpus/spread", jobs_are_spread_over_gpus_of_one_model);
    g_test_add_func("/gpus/out-of-memory", out_of_memory_is_known_by_any_of_its_messages);
    g_test_add_func("/gpus/rounding", only_matrix_ops_round_more_on_a_gpu);
    return g_test_run();
}
