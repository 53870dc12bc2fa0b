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

    // Made by autoschedule for apple-m1 (metal). Edit it freely.
    // Chosen by the cost model.
    const auto schedule = [](const std::vector<Func> &funcs, auto find_image) {
        Func peak = funcs[1];
        Func exponential = funcs[2];
        Func total = funcs[3];
        Func softmax = funcs[4];

        RVar rx = peak.rvars(0)[0];
        Var y = peak.args()[0];
        Var x = softmax.args()[0];
        Var rx_lane_part{"rx_lane_part$gpu"}, rx_lane_parto{"rx_lane_parto$gpu"};
        Var rx_lane_parti{"rx_lane_parti$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"}, yu{"yu$gpu"};
        Var xo{"xo$gpu"}, xi{"xi$gpu"}, xs{"xs$gpu"}, y_launch{"y_launch$gpu"};
        RVar rx_k{"rx_k$gpu"}, rx_lane{"rx_lane$gpu"};

        OutputImageParam logits = find_image("logits");
        OutputImageParam softmax_buffer = softmax.output_buffers()[0];

        // Funcs that the kernels below add
        peak.update(0).split(rx, rx_k, rx_lane, 32, TailStrategy::GuardWithIf);
        Func peak_partial = peak.update(0).rfactor(rx_lane, rx_lane_part);
        total.update(0).split(rx, rx_k, rx_lane, 32, TailStrategy::GuardWithIf);
        Func total_partial = total.update(0).rfactor(rx_lane, rx_lane_part);
        Func peak_partial_in = peak_partial.in();
        Func peak_in = peak.in();
        Func total_partial_in = total_partial.in();
        Func total_in = total.in();
        Func total_in_for_softmax = total_in.in(softmax);
        Func exponential_for_softmax = exponential.in(softmax);

        // Kernel 1: peak_partial_in, 32x8 threads
        peak_partial_in
            .compute_root()
            .reorder_storage(rx_lane_part, y)
            .split(rx_lane_part, rx_lane_parto, rx_lane_parti, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .reorder(rx_lane_parti, yi, yo, rx_lane_parto)
            .gpu_blocks(yo, rx_lane_parto)
            .gpu_threads(rx_lane_parti, yi)
            .never_partition_all();
        peak_partial.compute_at(peak_partial_in, rx_lane_parti).store_in(MemoryType::Stack);

        // Kernel 2: peak_in, 256 threads
        peak_in.compute_root();
        Expr peak_in_fast_path =
            logits.dim(0).extent() >= 32;
        peak_in.specialize(peak_in_fast_path)
            .split(y, yo, yi, 256, TailStrategy::GuardWithIf)
            .reorder(yi, yo)
            .gpu_blocks(yo)
            .gpu_threads(yi)
            .never_partition_all();
        peak_in
            .split(y, yo, yi, 256, TailStrategy::GuardWithIf)
            .reorder(yi, yo)
            .gpu_blocks(yo)
            .gpu_threads(yi)
            .never_partition_all();
        peak.compute_at(peak_in, yi).store_in(MemoryType::Stack);
        peak.update(0).unroll(rx_lane);

        // Kernel 3: total_partial_in, 32x4 threads, 4 points each
        total_partial_in.compute_root().reorder_storage(rx_lane_part, y);
        Expr total_partial_in_fast_path =
            softmax_buffer.dim(1).extent() >= 4;
        total_partial_in.specialize(total_partial_in_fast_path)
            .split(rx_lane_part, rx_lane_parto, rx_lane_parti, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 4, TailStrategy::ShiftInwards)
            .split(yo, yo, yi, 4, TailStrategy::GuardWithIf)
            .reorder(yu, rx_lane_parti, yi, yo, rx_lane_parto)
            .unroll(yu)
            .gpu_blocks(yo, rx_lane_parto)
            .gpu_threads(rx_lane_parti, yi)
            .never_partition_all();
        total_partial_in
            .split(rx_lane_part, rx_lane_parto, rx_lane_parti, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .reorder(rx_lane_parti, yi, yo, rx_lane_parto)
            .gpu_blocks(yo, rx_lane_parto)
            .gpu_threads(rx_lane_parti, yi)
            .never_partition_all();
        total_partial
            .compute_at(total_partial_in, rx_lane_parti)
            .store_in(MemoryType::Stack)
            .unroll(y, 4, TailStrategy::GuardWithIf);
        total_partial.update(0)
            .reorder(y, rx_lane_part, rx_k)
            .unroll(y, 4, TailStrategy::GuardWithIf);

        // Kernel 4: total_in, 256 threads
        total_in.compute_root();
        total_in.specialize(peak_in_fast_path)
            .split(y, yo, yi, 256, TailStrategy::GuardWithIf)
            .reorder(yi, yo)
            .gpu_blocks(yo)
            .gpu_threads(yi)
            .never_partition_all();
        total_in
            .split(y, yo, yi, 256, TailStrategy::GuardWithIf)
            .reorder(yi, yo)
            .gpu_blocks(yo)
            .gpu_threads(yi)
            .never_partition_all();
        total.compute_at(total_in, yi).store_in(MemoryType::Stack);
        total.update(0).unroll(rx_lane);

        // Kernel 5: softmax, 64 threads, 8 points each
        Expr softmax_fast_path =
            softmax_buffer.dim(0).extent() >= 256 &&
            softmax_buffer.dim(1).extent() <= 131070 &&
            softmax_buffer.dim(1).extent() >= 2;
        softmax.specialize(softmax_fast_path)
            .split(x, xo, xi, 256, TailStrategy::ShiftInwards)
            .split(xi, xs, xi, 64, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 2, TailStrategy::ShiftInwards)
            .reorder(yu, xs, xi, xo, yo)
            .unroll(yu)
            .unroll(xs)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi)
            .never_partition_all();
        softmax
            .split(x, xo, xi, 64, TailStrategy::GuardWithIf)
            .split(xi, xs, xi, 64, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 1, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 8192, TailStrategy::GuardWithIf)
            .reorder(yu, xs, xi, xo, yo, y_launch)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi)
            .never_partition_all();
        total_in_for_softmax
            .compute_at(softmax, xs)
            .store_in(MemoryType::Stack)
            .unroll(y, 2, TailStrategy::GuardWithIf);
        exponential_for_softmax
            .compute_at(softmax, xs)
            .store_in(MemoryType::Stack)
            .unroll(y, 2, TailStrategy::GuardWithIf);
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
