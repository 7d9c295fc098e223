#!/usr/bin/perl
# A carrier on Net::SMPP. It prints each message, sends its receipt, and answers a question.
use v5.36;
use Net::SMPP;

STDOUT->autoflush(1);
my $server = Net::SMPP->new_listen('127.0.0.1', port => $ARGV[0]) or die "listen: $!";
my $id = 0xa0;

sub take ($link, $pdu) {
    my ($text, @back) = ($pdu->{short_message}, source_addr => $pdu->{destination_addr}, destination_addr => $pdu->{source_addr}, async => 1);
    my $has_header = $pdu->{esm_class} & 0x40;
    say join ' ', 'got', $pdu->{destination_addr}, $pdu->{data_coding}, unpack('H*', substr $text, $has_header ? 4 : 0);
    $link->submit_sm_resp(seq => $pdu->{seq}, message_id => sprintf('%x', ++$id));
    $link->deliver_sm(@back, esm_class => 4, short_message => "id:$id stat:DELIVRD err:000") if $pdu->{registered_delivery};
    $link->deliver_sm(@back, short_message => 'yes') if $text =~ /\?$/;
}

while (my $link = $server->accept) {
    while (my $pdu = $link->read_pdu) {
        if    ($pdu->{cmd} == Net::SMPP::CMD_bind_transceiver) { $link->bind_transceiver_resp(seq => $pdu->{seq}, system_id => 'perl') }
        elsif ($pdu->{cmd} == Net::SMPP::CMD_submit_sm)        { take($link, $pdu) }
        elsif ($pdu->{cmd} == Net::SMPP::CMD_unbind)           { $link->unbind_resp(seq => $pdu->{seq}) }
    }
}
