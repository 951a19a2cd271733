// The packet picks an extern and an index, and comes back with the result.
#include <core.p4>
#include <v1model.p4>

header call_h { bit<8> op; bit<32> index; bit<32> result; }
header word_h { bit<2048> value; }
struct headers_t { call_h call; word_h word; }
struct metadata_t {}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t std) {
    state start { packet.extract(hdr.call); packet.extract(hdr.word); transition accept; }
}

#define HASH(algorithm, data) \
    hash(hdr.call.result, HashAlgorithm.algorithm, 32w0, data, 33w0x100000000)

control In(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    register<bit<2048>>(4) sums;
    register<bit<32>>(4) cells;
    register<bit<32>>(4) neighbours;
    register<int<32>>(1) balance;
    counter(4, CounterType.packets_and_bytes) calls;
    meter(2, MeterType.bytes) rates;

    apply {
        std.egress_spec = 1;
        calls.count(hdr.call.index);
        if (hdr.call.op == 0) {
            bit<2048> sum;
            sums.read(sum, hdr.call.index);
            hdr.word.value = hdr.word.value + sum;
            sums.write(hdr.call.index, hdr.word.value);
        } else if (hdr.call.op == 1) {
            cells.write(hdr.call.index, hdr.call.result);
        } else if (hdr.call.op == 2) {
            cells.read(hdr.call.result, hdr.call.index);
        } else if (hdr.call.op == 3) {
            rates.execute_meter(hdr.call.index, hdr.call.result);
        } else if (hdr.call.op == 4) {
            random(hdr.call.result, 10, hdr.call.index);
        } else if (hdr.call.op == 5) {
            HASH(crc32, { hdr.call.index });
        } else if (hdr.call.op == 6) {
            HASH(crc16, { hdr.call.index });
        } else if (hdr.call.op == 7) {
            HASH(xor16, { hdr.call.index });
        } else if (hdr.call.op == 8) {
            hash(hdr.call.result, HashAlgorithm.identity, 32w0,
                 { 3w5, hdr.call.op, hdr.word.value[1:0], hdr.call.op }, 33w0x100000000);
        } else if (hdr.call.op == 9) {
            hash(hdr.call.result, HashAlgorithm.identity, 32w100, { hdr.call.index }, 32w7);
        } else if (hdr.call.op == 10) {
            log_msg("index {} is {}", { hdr.call.index, hdr.word.value });
        } else if (hdr.call.op == 11) {
            int<32> amount;
            balance.write(0, (int<32>) hdr.call.index);
            balance.read(amount, 0);
            hdr.call.result = amount < 0 ? 32w1 : 0;
        } else {
            neighbours.write(0, 1);
        }
    }
}

control Out(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {}
}
control Nothing(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
V1Switch(Parse(), Nothing(), In(), Out(), Nothing(), Deparse()) main;
