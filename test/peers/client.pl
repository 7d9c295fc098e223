#!/usr/bin/perl
# A customer on Net::SMPP. It sends two messages, and prints their receipts and the handset's answer.
use v5.36;
use Net::SMPP;

alarm 30;
my ($link, $bound) = Net::SMPP->new_transceiver('127.0.0.1', port => $ARGV[0], system_id => 'bakery', password => 'rye4321');
die "the bind failed\n" if !$link || $bound->{status};

my @common = (source_addr => '4000', destination_addr => '999001', registered_delivery => 1, async => 1);
$link->submit_sm(@common, short_message => 'ready?');
$link->submit_sm(@common, data_coding => 8, message_payload => "\x04\x16" x 71);

my %ids;
for (my $awaited = 3; $awaited > 0;) {
    my $pdu = $link->read_pdu or die "the link ended\n";
    if ($pdu->{cmd} == Net::SMPP::CMD_submit_sm_resp) {
        $ids{ $pdu->{message_id} } = 1;
        next;
    }
    $link->deliver_sm_resp(seq => $pdu->{seq}, message_id => '');
    my ($id, $state) = $pdu->{short_message} =~ /^id:(\S+) .* stat:(\S+)/;
    say $pdu->{esm_class} == 4 && delete $ids{$id} ? "receipt $state " . ord $pdu->{message_state} : "message $pdu->{short_message}";
    $awaited--;
}
say 'unbound ', $link->unbind->{status};
