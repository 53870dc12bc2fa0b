#ifndef softmax_SCHEDULE_H
#define softmax_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_softmax(::Halide::Pipeline pipeline, ::Halide::Target target) {
    using ::Halide::Func;
    using ::Halide::MemoryType;
    using ::Halide::RVar;
    using ::Halide::TailStrategy;
    using ::Halide::Var;
    using ::Halide::Expr;
    using ::Halide::OutputImageParam;
    using ::Halide::Partition;

    // Made by autoschedule for h100 (cuda). Edit it freely.
    // Chosen by the cost model.
    const auto schedule = [](const std::vector<Func> &funcs, auto find_image) {
        Func peak = funcs[1];
        Func total = funcs[3];
        Func softmax = funcs[4];

        RVar rx = peak.rvars(0)[0];
        Var x = softmax.args()[0];
        Var y = softmax.args()[1];
        Var rx_lane_part{"rx_lane_part$gpu"}, rx_lane_lane_part{"rx_lane_lane_part$gpu"};
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, xs{"xs$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"};
        Var rx_lane_lane_parto{"rx_lane_lane_parto$gpu"};
        Var rx_lane_lane_parti{"rx_lane_lane_parti$gpu"}, rx_lane_parto{"rx_lane_parto$gpu"};
        Var rx_lane_parti{"rx_lane_parti$gpu"}, rx_lane_partu{"rx_lane_partu$gpu"};
        Var round{"round$gpu"};
        RVar rx_k{"rx_k$gpu"}, rx_lane{"rx_lane$gpu"}, rx_lane_k{"rx_lane_k$gpu"};
        RVar rx_lane_lane{"rx_lane_lane$gpu"};

        OutputImageParam logits = find_image("logits");
        OutputImageParam softmax_buffer = softmax.output_buffers()[0];

        // Funcs that the kernels below add
        peak.update(0).split(rx, rx_k, rx_lane, 256, TailStrategy::GuardWithIf);
        Func peak_partial = peak.update(0).rfactor(rx_lane, rx_lane_part);
        peak.update(0).split(rx_lane, rx_lane_k, rx_lane_lane, 16, TailStrategy::GuardWithIf);
        Func peak_partial2 = peak.update(0).rfactor(rx_lane_lane, rx_lane_lane_part);
        total.update(0).split(rx, rx_k, rx_lane, 256, TailStrategy::GuardWithIf);
        Func total_partial = total.update(0).rfactor(rx_lane, rx_lane_part);
        total.update(0).split(rx_lane, rx_lane_k, rx_lane_lane, 16, TailStrategy::GuardWithIf);
        Func total_partial2 = total.update(0).rfactor(rx_lane_lane, rx_lane_lane_part);
        Func peak_partial_in = peak_partial.in();
        Func peak_partial2_in = peak_partial2.in();
        Func peak_in = peak.in();
        Func total_partial_in = total_partial.in();
        Func total_partial2_in = total_partial2.in();
        Func total_in = total.in();

        // Kernel 1: softmax, 256 threads, 16 points each, 2,192 shared bytes
        Expr softmax_fast_path =
            logits.dim(0).extent() >= 256 &&
            softmax_buffer.dim(0).extent() >= 2048;
        softmax.specialize(softmax_fast_path)
            .split(x, xo, xi, 2048, TailStrategy::ShiftInwards)
            .split(xi, xs, xi, 256, TailStrategy::GuardWithIf)
            .reorder(xs, xo, xi, y)
            .unroll(xs)
            .gpu_blocks(y)
            .gpu_threads(xi)
            .never_partition_all();
        softmax
            .split(x, xo, xi, 256, TailStrategy::GuardWithIf)
            .split(xi, xs, xi, 256, TailStrategy::GuardWithIf)
            .reorder(xs, xo, xi, y)
            .gpu_blocks(y)
            .gpu_threads(xi)
            .never_partition_all();
        total_in
            .compute_at(softmax, y)
            .split(y, yo, yi, 1, TailStrategy::GuardWithIf)
            .reorder(yi, yo)
            .gpu_threads(yi)
            .never_partition_all();
        total.compute_at(total_in, yi).store_in(MemoryType::Stack);
        total.update(0).unroll(rx_lane_lane);
        total_partial2_in
            .compute_at(softmax, y)
            .split(rx_lane_lane_part, rx_lane_lane_parto, rx_lane_lane_parti, 16, TailStrategy::GuardWithIf)
            .reorder(rx_lane_lane_parti, y, rx_lane_lane_parto)
            .gpu_threads(rx_lane_lane_parti)
            .never_partition_all();
        total_partial2
            .compute_at(total_partial2_in, rx_lane_lane_parti)
            .store_in(MemoryType::Stack);
        total_partial2.update(0).unroll(rx_lane_k);
        total_partial_in
            .compute_at(softmax, y)
            .reorder_storage(rx_lane_part, y)
            .split(rx_lane_part, rx_lane_parto, rx_lane_parti, 256, TailStrategy::GuardWithIf)
            .reorder(rx_lane_parti, rx_lane_parto, y)
            .gpu_threads(rx_lane_parti)
            .never_partition_all();
        total_partial.compute_at(total_partial_in, rx_lane_parti).store_in(MemoryType::Stack);
        peak_in
            .compute_at(softmax, y)
            .split(y, yo, yi, 1, TailStrategy::GuardWithIf)
            .reorder(yi, yo)
            .gpu_threads(yi)
            .never_partition_all();
        peak.compute_at(peak_in, yi).store_in(MemoryType::Stack);
        peak.update(0).unroll(rx_lane_lane);
        peak_partial2_in
            .compute_at(softmax, y)
            .split(rx_lane_lane_part, rx_lane_lane_parto, rx_lane_lane_parti, 16, TailStrategy::GuardWithIf)
            .reorder(rx_lane_lane_parti, y, rx_lane_lane_parto)
            .gpu_threads(rx_lane_lane_parti)
            .never_partition_all();
        peak_partial2.compute_at(peak_partial2_in, rx_lane_lane_parti).store_in(MemoryType::Stack);
        peak_partial2.update(0).unroll(rx_lane_k);
        peak_partial_in.compute_at(softmax, y).reorder_storage(rx_lane_part, y);
        peak_partial_in.specialize(softmax_fast_path)
            .split(rx_lane_part, rx_lane_parto, rx_lane_parti, 256, TailStrategy::GuardWithIf)
            .split(rx_lane_parti, rx_lane_parti, rx_lane_partu, 4, TailStrategy::GuardWithIf)
            .split(rx_lane_parti, round, rx_lane_parti, 64, TailStrategy::GuardWithIf)
            .reorder(rx_lane_partu, round, rx_lane_parti, rx_lane_parto, y)
            .unroll(rx_lane_partu)
            .gpu_threads(rx_lane_parti)
            .never_partition_all();
        peak_partial_in
            .split(rx_lane_part, rx_lane_parto, rx_lane_parti, 256, TailStrategy::GuardWithIf)
            .split(rx_lane_parti, round, rx_lane_parti, 64, TailStrategy::GuardWithIf)
            .reorder(round, rx_lane_parti, rx_lane_parto, y)
            .gpu_threads(rx_lane_parti)
            .never_partition_all();
        peak_partial
            .compute_at(peak_partial_in, round)
            .store_in(MemoryType::Stack)
            .unroll(rx_lane_part, 4, TailStrategy::GuardWithIf);
        peak_partial.update(0)
            .reorder(y, rx_lane_part, rx_k)
            .unroll(rx_lane_part, 4, TailStrategy::GuardWithIf);
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 128305638u;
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

#endif  // softmax_SCHEDULE_H
