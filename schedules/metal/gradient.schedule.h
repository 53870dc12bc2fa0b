#ifndef gradient_SCHEDULE_H
#define gradient_SCHEDULE_H

#include "Halide.h"

inline void apply_schedule_gradient(::Halide::Pipeline pipeline, ::Halide::Target target) {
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
        Func conv = funcs[4];
        Func conv_d_def = funcs[10];
        Func pixels_d_def = funcs[11];
        Func d_image = funcs[12];
        Func taps_d_def = funcs[13];
        Func d_kernel = funcs[14];

        RVar rx_2 = taps_d_def.rvars(0)[0];
        RVar ry_2 = taps_d_def.rvars(0)[1];
        Var x = conv.args()[0];
        Var y = conv.args()[1];
        RVar tap_x = conv.rvars(0)[0];
        RVar tap_y = conv.rvars(0)[1];
        RVar ry = pixels_d_def.rvars(0)[1];
        RVar rx = pixels_d_def.rvars(0)[0];
        Var rx_2_lane_part{"rx_2_lane_part$gpu"}, ry_2_lane_part{"ry_2_lane_part$gpu"};
        Var rx_2_lane_lane_part{"rx_2_lane_lane_part$gpu"}, xo{"xo$gpu"}, xi{"xi$gpu"};
        Var xs{"xs$gpu"}, yo{"yo$gpu"}, yi{"yi$gpu"}, y_launch{"y_launch$gpu"}, yu{"yu$gpu"};
        Var rx_2_lane_lane_parto{"rx_2_lane_lane_parto$gpu"};
        Var rx_2_lane_lane_parti{"rx_2_lane_lane_parti$gpu"};
        Var rx_2_lane_parto{"rx_2_lane_parto$gpu"}, rx_2_lane_parti{"rx_2_lane_parti$gpu"};
        Var ry_2_lane_parto{"ry_2_lane_parto$gpu"}, ry_2_lane_parti{"ry_2_lane_parti$gpu"};
        Var ry_2_lane_partu{"ry_2_lane_partu$gpu"}, thread{"thread$gpu"}, round{"round$gpu"};
        RVar rx_2_k{"rx_2_k$gpu"}, rx_2_lane{"rx_2_lane$gpu"}, ry_2_k{"ry_2_k$gpu"};
        RVar ry_2_lane{"ry_2_lane$gpu"}, rx_2_lane_k{"rx_2_lane_k$gpu"};
        RVar rx_2_lane_lane{"rx_2_lane_lane$gpu"};

        OutputImageParam wanted = find_image("wanted");
        OutputImageParam d_image_buffer = d_image.output_buffers()[0];
        OutputImageParam d_kernel_buffer = d_kernel.output_buffers()[0];

        // Funcs that the kernels below add
        taps_d_def.update(0)
            .split(rx_2, rx_2_k, rx_2_lane, 128, TailStrategy::GuardWithIf)
            .split(ry_2, ry_2_k, ry_2_lane, 4, TailStrategy::GuardWithIf);
        Func taps_d_def_partial = taps_d_def.update(0)
            .rfactor({{rx_2_lane, rx_2_lane_part}, {ry_2_lane, ry_2_lane_part}});
        taps_d_def.update(0)
            .split(rx_2_lane, rx_2_lane_k, rx_2_lane_lane, 16, TailStrategy::GuardWithIf);
        Func taps_d_def_partial2 = taps_d_def.update(0)
            .rfactor(rx_2_lane_lane, rx_2_lane_lane_part);
        Func conv_in = conv.in();
        Func taps_d_def_partial_in = taps_d_def_partial.in();
        Func taps_d_def_partial2_in = taps_d_def_partial2.in();

        // Kernel 1: conv_in, 32x4 threads, 4 points each
        conv_in
            .compute_root()
            .split(x, xo, xi, 128, TailStrategy::GuardWithIf)
            .split(xi, xs, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 4, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 640, TailStrategy::GuardWithIf)
            .reorder(xs, xi, yi, xo, yo, y_launch)
            .unroll(xs)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();
        conv.compute_at(conv_in, xs).store_in(MemoryType::Stack);
        conv.update(0).unroll(tap_x).unroll(tap_y);

        // Kernel 2: conv_d_def, 32x8 threads
        conv_d_def
            .compute_root()
            .align_storage(x, 32)
            .split(x, xo, xi, 32, TailStrategy::GuardWithIf)
            .split(y, yo, yi, 8, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 321, TailStrategy::GuardWithIf)
            .reorder(xi, yi, xo, yo, y_launch)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi, yi)
            .never_partition_all();

        // Kernel 3: d_image, 64 threads, 8 points each
        Expr d_image_fast_path =
            d_image_buffer.dim(1).extent() <= 524280 &&
            d_image_buffer.dim(1).extent() >= 8;
        d_image.specialize(d_image_fast_path)
            .split(x, xo, xi, 64, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 8, TailStrategy::ShiftInwards)
            .reorder(yu, xi, xo, yo)
            .unroll(yu)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi)
            .never_partition_all();
        d_image
            .split(x, xo, xi, 64, TailStrategy::GuardWithIf)
            .split(y, yo, yu, 1, TailStrategy::GuardWithIf)
            .split(yo, y_launch, yo, 2564, TailStrategy::GuardWithIf)
            .reorder(yu, xi, xo, yo, y_launch)
            .gpu_blocks(xo, yo)
            .gpu_threads(xi)
            .never_partition_all();
        pixels_d_def
            .compute_at(d_image, xi)
            .store_in(MemoryType::Stack)
            .unroll(y, 8, TailStrategy::GuardWithIf);
        pixels_d_def.update(0)
            .reorder(x, y, ry, rx)
            .unroll(ry)
            .unroll(y, 8, TailStrategy::GuardWithIf);

        // Kernel 4: taps_d_def_partial2_in, 256 threads, 2,048 shared bytes
        taps_d_def_partial2_in.compute_root().reorder_storage(rx_2_lane_lane_part, x, y);
        Expr taps_d_def_partial2_in_fast_path =
            wanted.dim(0).extent() >= 128 &&
            wanted.dim(1).extent() >= 4 &&
            d_kernel_buffer.dim(1).extent() <= 65535;
        taps_d_def_partial2_in.specialize(taps_d_def_partial2_in_fast_path)
            .rename(rx_2_lane_lane_part, rx_2_lane_lane_part)
            .split(rx_2_lane_lane_part, rx_2_lane_lane_parto, rx_2_lane_lane_parti, 16, TailStrategy::GuardWithIf)
            .reorder(rx_2_lane_lane_parto, rx_2_lane_lane_parti, x, y)
            .gpu_blocks(x, y)
            .gpu_threads(rx_2_lane_lane_parti)
            .never_partition_all();
        taps_d_def_partial2_in
            .rename(rx_2_lane_lane_part, rx_2_lane_lane_part)
            .split(rx_2_lane_lane_part, rx_2_lane_lane_parto, rx_2_lane_lane_parti, 16, TailStrategy::GuardWithIf)
            .reorder(rx_2_lane_lane_parto, rx_2_lane_lane_parti, x, y)
            .gpu_blocks(x)
            .gpu_threads(rx_2_lane_lane_parti)
            .never_partition_all();
        taps_d_def_partial2
            .compute_at(taps_d_def_partial2_in, rx_2_lane_lane_parto)
            .store_in(MemoryType::Stack);
        taps_d_def_partial2.update(0).unroll(rx_2_lane_k).unroll(ry_2_lane);
        taps_d_def_partial_in
            .compute_at(taps_d_def_partial2_in, x)
            .reorder_storage(rx_2_lane_part, x, y, ry_2_lane_part);
        taps_d_def_partial_in.specialize(taps_d_def_partial2_in_fast_path)
            .split(rx_2_lane_part, rx_2_lane_parto, rx_2_lane_parti, 128, TailStrategy::GuardWithIf)
            .split(ry_2_lane_part, ry_2_lane_parto, ry_2_lane_parti, 4, TailStrategy::GuardWithIf)
            .split(ry_2_lane_parti, ry_2_lane_parti, ry_2_lane_partu, 2, TailStrategy::GuardWithIf)
            .fuse(rx_2_lane_parti, ry_2_lane_parti, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(ry_2_lane_partu, round, thread, rx_2_lane_parto, x, y, ry_2_lane_parto)
            .unroll(ry_2_lane_partu)
            .gpu_threads(thread)
            .never_partition_all();
        taps_d_def_partial_in
            .split(rx_2_lane_part, rx_2_lane_parto, rx_2_lane_parti, 128, TailStrategy::GuardWithIf)
            .split(ry_2_lane_part, ry_2_lane_parto, ry_2_lane_parti, 4, TailStrategy::GuardWithIf)
            .fuse(rx_2_lane_parti, ry_2_lane_parti, thread)
            .split(thread, round, thread, 256, TailStrategy::GuardWithIf)
            .reorder(round, thread, rx_2_lane_parto, x, y, ry_2_lane_parto)
            .gpu_threads(thread)
            .never_partition_all();
        taps_d_def_partial
            .compute_at(taps_d_def_partial_in, round)
            .store_in(MemoryType::Stack)
            .unroll(ry_2_lane_part, 2, TailStrategy::GuardWithIf);
        taps_d_def_partial.update(0)
            .reorder(x, y, rx_2_lane_part, ry_2_lane_part, rx_2_k, ry_2_k)
            .unroll(ry_2_lane_part, 2, TailStrategy::GuardWithIf);

        // Kernel 5: d_kernel, 1 threads
        d_kernel.specialize(taps_d_def_partial2_in_fast_path)
            .split(x, xo, xi, 1, TailStrategy::GuardWithIf)
            .reorder(xi, xo, y)
            .gpu_blocks(xo, y)
            .gpu_threads(xi)
            .never_partition_all();
        d_kernel
            .split(x, xo, xi, 1, TailStrategy::GuardWithIf)
            .split(y, y_launch, y, 20, TailStrategy::GuardWithIf)
            .reorder(xi, xo, y, y_launch)
            .gpu_blocks(xo, y)
            .gpu_threads(xi)
            .never_partition_all();
        taps_d_def.compute_at(d_kernel, xi).store_in(MemoryType::Stack);
        taps_d_def.update(0).unroll(rx_2_lane_lane);
    };

    // Nothing below needs editing: it checks that this is the pipeline that was scheduled.
    const uint32_t fingerprint = 611731141u;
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

#endif  // gradient_SCHEDULE_H
