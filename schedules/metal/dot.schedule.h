#ifndef dot_SCHEDULE_H
#define dot_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_dot(::Halide::Pipeline pipeline, ::Halide::Target target) {
    using ::Halide::Func;
    using ::Halide::MemoryType;
    using ::Halide::RVar;
    using ::Halide::TailStrategy;
    using ::Halide::Var;
    using ::Halide::Expr;
    using ::Halide::OutputImageParam;
    using ::Halide::Partition;

    // Made by autoschedule for apple-m1 (metal). Edit it freely.
    // Chosen by the cost model.
    const auto schedule = [](const std::vector<Func> &funcs, auto find_image) {
        Func dot = funcs[2];

        RVar rx = dot.rvars(0)[0];
        Var rx_lane_part{"rx_lane_part$gpu"}, rx_lane_lane_part{"rx_lane_lane_part$gpu"};
        Var rx_lane_lane_lane_part{"rx_lane_lane_lane_part$gpu"};
        Var rx_lane_parto{"rx_lane_parto$gpu"}, rx_lane_parti{"rx_lane_parti$gpu"};
        Var rx_lane_lane_lane_parto{"rx_lane_lane_lane_parto$gpu"};
        Var rx_lane_lane_lane_parti{"rx_lane_lane_lane_parti$gpu"};
        Var rx_lane_lane_parto{"rx_lane_lane_parto$gpu"};
        Var rx_lane_lane_parti{"rx_lane_lane_parti$gpu"};
        RVar rx_k{"rx_k$gpu"}, rx_lane{"rx_lane$gpu"}, rx_lane_k{"rx_lane_k$gpu"};
        RVar rx_lane_lane{"rx_lane_lane$gpu"}, rx_lane_lane_k{"rx_lane_lane_k$gpu"};
        RVar rx_lane_lane_lane{"rx_lane_lane_lane$gpu"}, rx_lane_ko{"rx_lane_ko$gpu"};
        RVar rx_lane_ku{"rx_lane_ku$gpu"};

        OutputImageParam a = find_image("a");

        // Funcs that the kernels below add
        dot.update(0).split(rx, rx_k, rx_lane, 16384, TailStrategy::GuardWithIf);
        Func dot_partial = dot.update(0).rfactor(rx_lane, rx_lane_part);
        dot.update(0).split(rx_lane, rx_lane_k, rx_lane_lane, 256, TailStrategy::GuardWithIf);
        Func dot_partial2 = dot.update(0).rfactor(rx_lane_lane, rx_lane_lane_part);
        dot.update(0)
            .split(rx_lane_lane, rx_lane_lane_k, rx_lane_lane_lane, 16, TailStrategy::GuardWithIf);
        Func dot_partial3 = dot.update(0).rfactor(rx_lane_lane_lane, rx_lane_lane_lane_part);
        Func dot_partial_in = dot_partial.in();
        Func dot_partial2_in = dot_partial2.in();
        Func dot_partial3_in = dot_partial3.in();

        // Kernel 1: dot_partial_in, 256 threads
        dot_partial_in
            .compute_root()
            .split(rx_lane_part, rx_lane_parto, rx_lane_parti, 256, TailStrategy::GuardWithIf)
            .reorder(rx_lane_parti, rx_lane_parto)
            .gpu_blocks(rx_lane_parto)
            .gpu_threads(rx_lane_parti)
            .never_partition_all();
        dot_partial.compute_at(dot_partial_in, rx_lane_parti).store_in(MemoryType::Stack);

        // Kernel 2: dot_partial3_in, 248 threads, 992 shared bytes
        dot_partial3_in.compute_root();
        Expr dot_partial3_in_fast_path =
            a.dim(0).extent() >= 16384;
        dot_partial3_in.specialize(dot_partial3_in_fast_path)
            .rename(rx_lane_lane_lane_part, rx_lane_lane_lane_part)
            .split(rx_lane_lane_lane_part, rx_lane_lane_lane_parto, rx_lane_lane_lane_parti, 8, TailStrategy::GuardWithIf)
            .reorder(rx_lane_lane_lane_parti, rx_lane_lane_lane_parto)
            .gpu_blocks(rx_lane_lane_lane_parto)
            .gpu_threads(rx_lane_lane_lane_parti)
            .never_partition_all();
        dot_partial3_in
            .rename(rx_lane_lane_lane_part, rx_lane_lane_lane_part)
            .split(rx_lane_lane_lane_part, rx_lane_lane_lane_parto, rx_lane_lane_lane_parti, 8, TailStrategy::GuardWithIf)
            .reorder(rx_lane_lane_lane_parti, rx_lane_lane_lane_parto)
            .gpu_blocks(rx_lane_lane_lane_parto)
            .gpu_threads(rx_lane_lane_lane_parti)
            .never_partition_all();
        dot_partial3
            .compute_at(dot_partial3_in, rx_lane_lane_lane_parti)
            .store_in(MemoryType::Stack);
        dot_partial3.update(0).unroll(rx_lane_lane_k);
        dot_partial2_in
            .compute_at(dot_partial3_in, rx_lane_lane_lane_parto)
            .split(rx_lane_lane_part, rx_lane_lane_parto, rx_lane_lane_parti, 248, TailStrategy::GuardWithIf)
            .reorder(rx_lane_lane_parti, rx_lane_lane_parto)
            .gpu_threads(rx_lane_lane_parti)
            .never_partition_all();
        dot_partial2.compute_at(dot_partial2_in, rx_lane_lane_parti).store_in(MemoryType::Stack);
        dot_partial2.update(0)
            .split(rx_lane_k, rx_lane_ko, rx_lane_ku, 4, TailStrategy::GuardWithIf)
            .unroll(rx_lane_ku);

        // Kernel 3: dot, 1 threads
        dot.gpu_single_thread();

        // Kernel 4: dot.update(0), 1 threads
        dot.update(0).specialize(dot_partial3_in_fast_path)
            .unroll(rx_lane_lane_lane)
            .gpu_single_thread();
        dot.update(0).unroll(rx_lane_lane_lane).gpu_single_thread();
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 4085204084u;
    std::map<size_t, int> scheduled_by_hand = {};
    namespace internal = ::Halide::Internal;
    _halide_user_assert(target.has_gpu_feature())
        << __func__ << " is a GPU schedule: add cuda, metal or opencl to the target.\n";
    std::vector<internal::Function> outputs;
    for (const Func &output : pipeline.outputs()) outputs.push_back(output.function());
    const auto functions = internal::build_environment(outputs);
    std::vector<Func> in_order;
    std::map<std::string, size_t> positions, loops;
    std::string outline;
    const auto add_loop = [&](const std::string &name) {
        outline += " " + std::to_string(loops.emplace(name, loops.size()).first->second);
    };
    for (const std::string &name : internal::topological_order(outputs, functions)) {
        const internal::Function &f = functions.at(name);
        bool placed = !f.schedule().compute_level().var_name().empty();
        for (const auto &output : outputs) placed = placed && !f.same_as(output);
        bool touched = !f.has_extern_definition() && f.definition().schedule().touched();
        for (const auto &update : f.updates()) touched = touched || update.schedule().touched();
        _halide_user_assert((touched ? 2 : int(placed)) == scheduled_by_hand[in_order.size()])
            << __func__ << ": " << name << " is already scheduled, or its hand schedule has "
            << "changed. Apply this schedule in place of the pipeline's own, or make it again.\n";
        for (char c : name) if ((c | 32) >= 'a' && (c | 32) <= 'z') outline += c;
        for (const auto &type : f.output_types())
            outline += " " + std::to_string(int(type.code())) + "." + std::to_string(type.bits());
        outline += ";";
        for (const std::string &arg : f.args()) add_loop(arg);
        for (const auto &update : f.updates()) {
            outline += ";";
            for (const auto &rvar : update.schedule().rvars()) add_loop(rvar.var);
        }
        std::set<size_t> reads;
        for (const auto &call : internal::find_direct_calls(f))
            if (call.first != name && !f.has_extern_definition()) reads.insert(positions[call.first]);
        for (size_t read : reads) outline += "<" + std::to_string(read);
        positions[name] = in_order.size();
        in_order.emplace_back(f);
    }
    uint32_t found = 2166136261u;
    for (char c : outline) found = (found ^ uint32_t(c)) * 16777619u;
    _halide_user_assert(found == fingerprint)
        << __func__ << " is stale: the pipeline's structure has changed. Make the schedule again, "
        << "or mend it by hand and set its fingerprint to " << found << ".\n";
    std::vector<uint8_t> serialized;
    std::map<std::string, ::Halide::Parameter> parameters;
    internal::run_with_large_stack([&] { serialize_pipeline(pipeline, serialized, parameters); });
    std::map<uint64_t, ::Halide::Parameter> unnamed;
    for (const auto &[name, parameter] : parameters)
        if (name.size() > 1 && name[0] == 'p' &&
            name.find_first_not_of("0123456789", 1) == name.npos)
            unnamed[std::strtoull(name.c_str() + 1, nullptr, 10)] = parameter;
    size_t rank = 0;
    for (const auto &entry : unnamed) parameters["#" + std::to_string(rank++)] = entry.second;
    const auto find = [&, schedule_name = __func__](const std::string &key) {
        _halide_user_assert(parameters.count(key)) << schedule_name
            << " is stale: the pipeline has no input " << key << ". Make the schedule again.\n";
        return parameters.at(key);
    };
    struct Image : OutputImageParam {
        explicit Image(const ::Halide::Parameter &p)
            : OutputImageParam(p, ::Halide::Argument::InputBuffer, Func()) {}
    };
    const auto find_image = [&](const std::string &key) { return Image(find(key)); };
    schedule(in_order, find_image);
    pipeline.invalidate_cache();
}

#endif  // dot_SCHEDULE_H
