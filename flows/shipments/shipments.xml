<?xml version="1.0" encoding="UTF-8"?>
<shipments>
  <shipment id="1">
    <port>Oslo</port>
    <crate kg="120">Flour</crate>
    <crate kg="45">Malt &amp; hops</crate>
  </shipment>
  <shipment id="2">
    <port>Kiel</port>
    <crate kg="300">Oats</crate>
  </shipment>
  <shipment id="pending">
    <port>Cork</port>
    <crate kg="80">Bran</crate>
  </shipment>
  <shipment id="4">
    <port>Hull</port>
  </shipment>
</shipments>
