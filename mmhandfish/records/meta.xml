{% macro table(name, columns, key) %}
    <files><location>{{ name }}</location></files>
    <{{ key }} index="0"/>
  {% for column in columns %}
    <field index="{{ loop.index0 }}" term="http://rs.tdwg.org/dwc/terms/{{ column }}"/>
  {% endfor %}
{% endmacro %}
{% set dialect %}encoding="UTF-8" fieldsTerminatedBy="\t" linesTerminatedBy="\n" fieldsEnclosedBy="" ignoreHeaderLines="1"{% endset %}
<?xml version="1.0" encoding="UTF-8"?>
<archive xmlns="http://rs.tdwg.org/dwc/text/" metadata="eml.xml">
  <core {{ dialect }} rowType="http://rs.tdwg.org/dwc/terms/Event">
{{ table("event.txt", events, "id") }}  </core>
  <extension {{ dialect }} rowType="http://rs.tdwg.org/dwc/terms/Occurrence">
{{ table("occurrence.txt", occurrences, "coreid") }}  </extension>
</archive>
