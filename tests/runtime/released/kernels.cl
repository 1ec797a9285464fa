kernel __attribute__((reqd_work_group_size(4, 1, 1))) void reverse(global const float4* in,
                                                                   global float* out,
                                                                   local float* own) {
  size_t i = get_local_id(0);
  own[i] = dot(in[0].wzyx, (float4)(1, 0, 0, i));
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = own[3 - i] + get_work_dim();
}

kernel void bytes(global const int* in, global uchar* out, float limit) {
  int i = get_global_id(0);
  out[i] = convert_uchar_sat(fmin(in[i] / 400.0f, limit)) ^ clz((uchar)i);
}
